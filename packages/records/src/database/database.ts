// What reading a query and writing a table need from each kind of database.

export interface Column {
  name: string;
  /** Set where a value needs more than to be sent as text. */
  holds?: 'bytes' | 'array' | 'integer' | 'instant';
}

export type Purpose = 'read' | 'write';

/** What the values of a column that has to be made have in common. */
export type Kind = 'integer' | 'big integer' | 'float' | 'boolean' | 'bytes' | 'text';

/** One connection. */
export interface Database {
  /** Runs a query that cannot write. Each row comes as the JSON of an array. */
  query(sql: string): Promise<{ columns: string[]; rows: AsyncIterable<string[]> | Iterable<string[]> }>;
  /** Undefined where there is no such table. Here and below, `table` is already quoted. */
  columnsOf(table: string): Promise<Column[] | undefined>;
  /** A cell that is undefined gets its column's default. */
  insert(table: string, columns: Column[], rows: unknown[][]): Promise<void>;
  begin(): Promise<unknown>;
  run(sql: string): Promise<unknown>;
  quote(name: string): string;
  types: Record<Kind, string>;
  /** Whether a rollback also undoes CREATE TABLE. */
  undoesCreate: boolean;
  /** Rolls back what is not committed, and fails whatever is waiting for the server. */
  close(): void;
}

export const connectTimeoutMs = 15_000;

export function doubleQuoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** An INSERT of many rows, whose values all travel as parameters. */
export function insertStatement<Parameter>(
  table: string,
  columns: Column[],
  rows: unknown[][],
  dialect: {
    quote: (name: string) => string;
    placeholder: (position: number, value: unknown, column: Column) => string;
    parameter: (value: unknown, column: Column) => Parameter;
  },
): [sql: string, parameters: Parameter[]] {
  const parameters: Parameter[] = [];
  const tuples = rows.map((row) =>
    columns.map((column, index) =>
      row[index] === undefined
        ? 'DEFAULT'
        : dialect.placeholder(parameters.push(dialect.parameter(row[index], column)), row[index], column),
    ),
  );
  const names = columns.map((column) => dialect.quote(column.name));
  return [`INSERT INTO ${table} (${names.join()}) VALUES (${tuples.join('),(')})`, parameters];
}
