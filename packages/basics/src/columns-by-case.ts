// Names that differ only by case are one column's.

type Fields = Record<string, unknown>;

/** Bounds what is remembered of the names that tasks use, which may come from data. */
const rememberedNames = 10_000;

export function columnKey(name: string): string {
  return name.toLowerCase();
}

/** An input's columns, and the other spellings that stand for them. */
export class ColumnsByCase {
  readonly #columns: Set<string>;
  readonly #byKey: Map<string, string>;
  readonly #aliases = new Map<string, string | undefined>();
  /** The keys of the last result in which none stood for a column. The next result nearly always has the same. */
  #ordinaryKeys: string[] = [];

  constructor(columns: string[]) {
    this.#columns = new Set(columns);
    this.#byKey = new Map(columns.toReversed().map((column) => [columnKey(column), column]));
  }

  /** The column that a name stands for, where it is not that column's own. */
  columnFor(name: string): string | undefined {
    if (this.#columns.has(name)) return undefined;
    if (this.#aliases.has(name)) return this.#aliases.get(name);
    const column = this.#byKey.get(columnKey(name));
    if (this.#aliases.size < rememberedNames) this.#aliases.set(name, column);
    return column;
  }

  /**
   * Where a result has a column and also a field that differs from it only by case, that field replaces the column.
   * Any other result is given back itself.
   */
  merge(result: unknown): unknown {
    if (typeof result !== 'object' || result === null || Array.isArray(result)) return result;
    // Listing the keys of a large Buffer would take seconds, and a toJSON decides the fields by itself.
    if (ArrayBuffer.isView(result) || typeof (result as Fields).toJSON === 'function') return result;
    if (this.#hasOrdinaryKeys(result)) return result;
    const keys = Object.keys(result);
    if (keys.every((key) => this.columnFor(key) === undefined)) this.#ordinaryKeys = keys;
    const replaced = (key: string): string | undefined => {
      const column = this.columnFor(key);
      return column !== undefined && Object.hasOwn(result, column) ? column : undefined;
    };
    if (!keys.some(replaced)) return result;
    const merged: Fields = {};
    for (const key of keys) if (!replaced(key)) setField(merged, key, (result as Fields)[key]);
    for (const key of keys) if (replaced(key)) setField(merged, replaced(key)!, (result as Fields)[key]);
    return merged;
  }

  /** It is asked of every result, so it makes no list of the keys. */
  #hasOrdinaryKeys(result: object): boolean {
    let place = 0;
    for (const key in result) if (key !== this.#ordinaryKeys[place++]) return false;
    return true;
  }
}

/** An assignment, which also works for a column named __proto__. */
export function setField(object: Fields, name: string, value: unknown): void {
  if (name !== '__proto__') object[name] = value;
  else Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
}
