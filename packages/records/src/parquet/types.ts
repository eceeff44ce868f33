// A column's type, as an input's layout carries it to the output, so that a column that passes through a task keeps it.

/** A scalar has a name such as `int32` or `decimal(12,2)`, from scalars.ts. An empty name is a type that is not known. */
export type ColumnType =
  | string
  | { list: ColumnType }
  | { map: [key: ColumnType, value: ColumnType] }
  | { struct: [name: string, type: ColumnType][] };

export function typeText(type: ColumnType): string {
  return typeof type === 'string' ? type : JSON.stringify(type);
}

export function parseType(text = ''): ColumnType {
  return text.startsWith('{') ? (JSON.parse(text) as ColumnType) : text;
}
