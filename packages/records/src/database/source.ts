import type { GridError } from '@idlegrid/basics';
import { checkColumns } from '../columns.ts';
import { recordLine, type Records, recordsOf } from '../read/blocks.ts';
import { connect, explainDatabaseError } from './connect.ts';
import { redactUrl } from './url.ts';

/** Streams a query's rows. A row's place, from 1, is its line. */
export async function readQuery(url: string, sql: string): Promise<Records> {
  const database = await connect(url, 'read');
  const explain = (error: unknown): GridError =>
    explainDatabaseError(
      error,
      `The query on ${redactUrl(url)} failed`,
      'Check --query, which must be one SELECT, and the server.',
    );
  try {
    const { columns, rows } = await database.query(sql);
    checkColumns(columns, 'The query', 'Rename one of them with AS.');
    async function* batches(): AsyncGenerator<string[]> {
      let line = 0;
      try {
        for await (const batch of rows) yield batch.map((row) => recordLine(++line, row));
      } catch (error) {
        throw explain(error);
      }
    }
    return recordsOf({ format: 'table', columns }, batches(), () => database.close());
  } catch (error) {
    database.close();
    throw explain(error);
  }
}
