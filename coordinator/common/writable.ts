/** Jobs, agents and leases are readonly to all but the folder that owns them, which edits them through this type. */
export type Writable<T> = { -readonly [Key in keyof T]: T[Key] };
