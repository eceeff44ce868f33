import { tmpdir } from 'node:os';
import { GridError, parseExactJson } from '@idlegrid/basics';
import { explainDatabaseError, redactUrl, remedyFor } from '@idlegrid/databases';
import { type Layout } from '@idlegrid/protocol';
import { columnKey, excerpt } from '../columns.ts';
import { explainFileError } from '../file-errors.ts';
import { ResultColumns } from '../write/fields.ts';
import { type Counts, type Outcomes, resultsOf } from '../write/outcomes.ts';
import { spool } from '../write/spool.ts';
import { widen } from './cells.ts';
import { connect } from './connect.ts';
import type { Column, Database, Kind } from './database.ts';

/** PostgreSQL and MySQL take 65,535 in one statement. */
const mostParameters = 30_000;

/** Refuses, before any work is done, a database that cannot be reached or a table that cannot be written whole. */
export async function checkTable(url: string, table: string): Promise<void> {
  const database = await connect(url, 'write');
  try {
    await database.columnsOf(quoteTable(database, table));
  } catch (error) {
    throw explainDatabaseError(
      error,
      `Cannot use ${excerpt(table)} in ${redactUrl(url)}`,
      remedyFor(error) ?? 'Check --table.',
    );
  } finally {
    database.close();
  }
}

/** Adds every result to a table, or none. A table that is missing is made. */
export async function writeTable(
  url: string,
  table: string,
  layout: Layout,
  outcomes: Outcomes,
  { signal }: { signal?: AbortSignal } = {},
): Promise<Counts> {
  const counts = { results: 0, skipped: 0, rejected: 0 };
  const columns = new ResultColumns(layout);
  const kinds: (Kind | undefined)[] = [];

  async function* survey(): AsyncGenerator<string> {
    for await (const batch of resultsOf(outcomes, counts, signal)) {
      for (const json of batch) {
        for (const [index, value] of columns.rowOf(parseExactJson(json)).entries())
          kinds[index] = widen(kinds[index], value);
      }
      yield batch.join('\n');
    }
  }

  // The transaction begins only when all the results are at hand, and with them all their fields.
  const pieces = spool(survey(), tmpdir());
  try {
    const first = await pieces.next();
    if (first.done) return counts;
    const rowsOf = (piece: Buffer): unknown[][] =>
      piece
        .toString()
        .split('\n')
        .map((json) => columns.rowOf(parseExactJson(json)));
    async function* rows(): AsyncGenerator<unknown[][]> {
      yield rowsOf(first.value);
      for await (const piece of pieces) yield rowsOf(piece);
    }
    const fields = columns.names.map((name, index) => ({ name, kind: kinds[index] ?? 'text' }));
    if (fields.length === 0) throw new GridError('The results have no fields to write to a table. Return an object.');
    await insertAll(url, table, fields, rows(), signal);
    return counts;
  } catch (error) {
    throw explainFileError(error, 'write', `a temporary file in ${tmpdir()}`);
  } finally {
    await pieces.return(undefined);
  }
}

async function insertAll(
  url: string,
  table: string,
  fields: { name: string; kind: Kind }[],
  batches: AsyncIterable<unknown[][]>,
  signal?: AbortSignal,
): Promise<void> {
  const database = await connect(url, 'write');
  const close = (): void => database.close();
  const quoted = quoteTable(database, table);
  let created = false;
  let committing = false;
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    await database.begin();
    let existing = await database.columnsOf(quoted);
    if (!existing) {
      const definitions = fields.map(({ name, kind }) => `${database.quote(name)} ${database.types[kind]}`);
      await database.run(`CREATE TABLE ${quoted} (${definitions.join(', ')})`);
      created = true;
      // There, making a table has also ended the transaction.
      if (!database.undoesCreate) await database.begin();
      existing = (await database.columnsOf(quoted)) ?? [];
    }
    const columns = fields.map(({ name }) => findColumn(name, existing, table));
    const mostRows = Math.floor(mostParameters / columns.length);
    for await (const rows of batches) {
      for (let start = 0; start < rows.length; start += mostRows) {
        await database.insert(quoted, columns, rows.slice(start, start + mostRows));
      }
    }
    // From here on, breaking off would leave it unknown whether the rows are in.
    signal?.removeEventListener('abort', close);
    committing = true;
    await database.run('COMMIT');
  } catch (error) {
    close();
    if (created && !committing && !database.undoesCreate) await dropTable(url, quoted);
    if (!committing) signal?.throwIfAborted();
    const aftermath = committing
      ? 'The table has all the results or none: look before trying again.'
      : `Nothing was written. ${remedyFor(error) ?? ''}`.trim();
    throw explainDatabaseError(error, `Cannot write to ${excerpt(table)} in ${redactUrl(url)}`, aftermath);
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}

function quoteTable(database: Database, table: string): string {
  return table
    .split('.')
    .map((part) => database.quote(part))
    .join('.');
}

function findColumn(field: string, columns: Column[], table: string): Column {
  const column =
    columns.find(({ name }) => name === field) ?? columns.find(({ name }) => columnKey(name) === columnKey(field));
  if (column) return column;
  throw new GridError(
    `The table ${excerpt(table)} has no column for the results' field ${excerpt(field)}. Nothing was written. ` +
      'Add the column, or name a new table.',
  );
}

/** Should this fail too, an empty table stays, and the first failure is the one to report. */
async function dropTable(url: string, quoted: string): Promise<void> {
  const database = await connect(url, 'write').catch(() => undefined);
  await database?.run(`DROP TABLE ${quoted}`).catch(() => {});
  database?.close();
}
