// Deleting rows a few at a time, so that no transaction is long.
import { sql } from 'kysely';
import { upToBytes } from './pages.ts';
import type { Db } from './tables.ts';

export const rowsPerStep = 500;
export const bytesPerStep = 4 * 2 ** 20;

/** Runs one short transaction, while no job can be submitted or retried. */
export type Step = <T>(statements: (transaction: Db) => Promise<T>) => Promise<T>;

/** Each table's key, and the column that makes its rows large. */
const layouts = {
  blocks: ['job', 'first', 'data'],
  pieces: ['job', 'first', 'data'],
  checks: ['job', 'first', 'votes'],
  amendments: ['root', 'number', 'change'],
  logs: ['root', 'offset', 'text'],
  blobParts: ['hash', 'number', 'data'],
} as const;

/**
 * Deletes one step's worth of these owners' rows, and says whether more may remain. The last rows go first: they tend
 * to lie at the end of SQLite's file, which can then shrink with nothing to move.
 */
export async function deleteSome(db: Db, table: keyof typeof layouts, owners: (number | string)[]): Promise<boolean> {
  if (owners.length === 0) return false;
  const [owner, place, content] = layouts[table].map((column) => sql.id(column));
  const from = sql`from ${sql.id(table)}`;
  const { rows } = await sql<{ owner: number | string; place: number; bytes: number }>`
    select ${owner} as owner, ${place} as place, octet_length(${content}) as bytes ${from}
    where ${owner} in (${sql.join(owners)}) order by ${owner} desc, ${place} desc limit ${rowsPerStep}`.execute(db);
  const doomed = upToBytes(rows, bytesPerStep);
  const last = doomed.at(-1);
  if (!last) return false;
  const whole = new Set(doomed.map((row) => row.owner).filter((each) => each !== last.owner));
  if (whole.size > 0) await sql`delete ${from} where ${owner} in (${sql.join([...whole])})`.execute(db);
  await sql`delete ${from} where ${owner} = ${last.owner} and ${place} >= ${last.place}`.execute(db);
  return doomed.length < rows.length || rows.length === rowsPerStep;
}
