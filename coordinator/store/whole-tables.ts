// Reading and writing any table whole, a page at a time.
import { sql, type RawBuilder } from 'kysely';
import type { Table } from './catalog.ts';
import { upToBytes } from './pages.ts';
import { slices, valuesPerStatement } from './slices.ts';
import type { Db } from './tables.ts';

export type Row = Record<string, string | number | Buffer | null>;

const pageBytes = 2 ** 20;
const pageRows = 1000;

/** A page is about a megabyte, or one larger row. */
export async function* readTable(db: Db, { name, columns, key }: Table): AsyncGenerator<Row[]> {
  const keyColumns = sql.join(key.map((column) => sql.id(column)));
  const lengths = columns.map((column) =>
    column.type === 'INTEGER' ? sql`8` : sql`coalesce(octet_length(${sql.id(column.name)}), 0)`,
  );
  let rest: RawBuilder<unknown> = sql`true`;
  for (let likelyRows = pageRows; ;) {
    const from = sql`from ${sql.id(name)} where ${rest} order by ${keyColumns}`;
    const sizes = sql<{ bytes: number }>`select ${sql.join(lengths, sql` + `)} as bytes ${from} limit ${likelyRows}`;
    const count = upToBytes((await sizes.execute(db)).rows, pageBytes).length;
    if (count === 0) return;
    const { rows } = await sql<Row>`select * ${from} limit ${count}`.execute(db);
    yield rows;
    rest = sql`(${keyColumns}) > (${sql.join(key.map((column) => rows.at(-1)![column]))})`;
    likelyRows = Math.min(pageRows, 2 * count);
  }
}

export async function insertRows(db: Db, table: string, rows: Row[]): Promise<void> {
  const untyped = db.withTables<Record<string, Row>>();
  const rowsAtOnce = Math.floor(valuesPerStatement / Object.keys(rows[0] ?? {}).length);
  for (const some of slices(rows, rowsAtOnce)) await untyped.insertInto(table).values(some).execute();
}
