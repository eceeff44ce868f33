// A table's rows as tasks see them: objects whose columns answer to their names in any case.

type Row = Record<string | symbol, unknown>;

/** Bounds what is remembered of the names that tasks use, which may come from data. */
const rememberedNames = 10_000;

export class Table {
  readonly makeRow: (cells: unknown[]) => Row;
  readonly #columns: Set<string>;
  readonly #byLowerCase: Map<string, string>;
  readonly #aliases = new Map<string, string | undefined>();
  /** Those of the last result in which none stood for a column. The next result nearly always has the same. */
  #ordinaryKeys: string[] = [];

  constructor(columns: string[]) {
    this.#columns = new Set(columns);
    this.#byLowerCase = new Map(columns.toReversed().map((column) => [column.toLowerCase(), column]));
    this.makeRow = compileRowMaker(columns, (prototype) => this.#answerToAnyCase(prototype));
  }

  /** Where a result has a column and also a field that differs from it only by case, that field replaces the column. */
  mergeFields(result: unknown): unknown {
    if (typeof result !== 'object' || result === null || Array.isArray(result)) return result;
    const replaced = (key: string): string | undefined => {
      const column = this.#columnFor(key);
      return column !== undefined && Object.hasOwn(result, column) ? column : undefined;
    };
    const keys = Object.keys(result);
    if (keys.every((key, place) => key === this.#ordinaryKeys[place])) return result;
    if (keys.every((key) => this.#columnFor(key) === undefined)) this.#ordinaryKeys = keys;
    if (!keys.some(replaced)) return result;
    const merged: Row = {};
    for (const key of keys) if (!replaced(key)) setField(merged, key, (result as Row)[key]);
    for (const key of keys) if (replaced(key)) setField(merged, replaced(key)!, (result as Row)[key]);
    return merged;
  }

  /** The column that a name stands for, where it is not that column's own. */
  #columnFor(name: string | symbol): string | undefined {
    if (typeof name === 'symbol' || this.#columns.has(name)) return undefined;
    if (this.#aliases.has(name)) return this.#aliases.get(name);
    const column = this.#byLowerCase.get(name.toLowerCase());
    if (this.#aliases.size < rememberedNames) this.#aliases.set(name, column);
    return column;
  }

  /** Only a name that is no column gets as far as the proxy, and it leaves an accessor there for the next time. */
  #answerToAnyCase(prototype: Row): void {
    const learn = (name: string | symbol): boolean => {
      const column = this.#columnFor(name);
      if (column === undefined) return false;
      Object.defineProperty(prototype, name, {
        configurable: true,
        get(this: Row) {
          return this[column];
        },
        set(this: Row, value: unknown) {
          setField(this, column, value);
        },
      });
      return true;
    };
    // These are asked of every result, and would otherwise reach the proxy each time.
    for (const name of ['constructor', 'toJSON', 'then']) {
      const value: unknown = Reflect.get({}, name);
      if (!learn(name)) Object.defineProperty(prototype, name, { value, writable: true });
    }
    const traps: ProxyHandler<object> = {
      get: (plain, name, row) => Reflect.get(learn(name) ? prototype : plain, name, row),
      set: (plain, name, value, row) => Reflect.set(learn(name) ? prototype : plain, name, value, row),
      has: (plain, name) => learn(name) || name in plain,
    };
    Object.setPrototypeOf(prototype, new Proxy({}, traps));
  }
}

/** The cells of a record line that has only strings, and no escapes. JSON.parse takes three times as long over it. */
export function plainCells(line: string): string[] | undefined {
  const comma = line.indexOf(',');
  if (line[comma + 1] !== '[' || line.includes('\\')) return undefined;
  const cells: string[] = [];
  for (let opening = comma + 2; line[opening] === '"';) {
    const closing = line.indexOf('"', opening + 1);
    cells.push(line.slice(opening + 1, closing));
    if (line[closing + 1] !== ',') return closing + 3 === line.length ? cells : undefined;
    opening = closing + 2;
  }
  return undefined;
}

function setField(object: Row, name: string, value: unknown): void {
  if (name !== '__proto__') object[name] = value;
  else Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
}

/** Class fields give every row one shape, and are defined without a look at the prototype. No name enters the code. */
function compileRowMaker(columns: string[], prepare: (prototype: Row) => void): (cells: unknown[]) => Row {
  const fields = columns.map((_, place) => `[columns[${place}]] = cells[${place}];`).join('\n');
  const source = `let cells; class Row { ${fields} } prepare(Row.prototype);
    return (values) => { cells = values; return new Row(); };`;
  // oxlint-disable-next-line no-implied-eval
  return new Function('columns', 'prepare', source)(columns, prepare) as (cells: unknown[]) => Row;
}
