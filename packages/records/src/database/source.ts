import type { GridError } from '@idlegrid/basics';
import { explainDatabaseError, redactUrl, remedyFor } from '@idlegrid/databases';
import { checkColumns } from '../columns.ts';
import { recordLine, type Records, recordsOf } from '../read/blocks.ts';
import { connect } from './connect.ts';

const checkQuery = 'Check --query, which must be one SELECT, and the server.';

/** Streams a query's rows. A row's place, from 1, is its line. */
export async function readQuery(url: string, sql: string): Promise<Records> {
  const database = await connect(url, 'read');
  const explain = (error: unknown, advice: string): GridError =>
    explainDatabaseError(error, `The query on ${redactUrl(url)} failed`, remedyFor(error) ?? advice);
  try {
    const { columns, types, rows } = await database.query(sql);
    checkColumns(columns, 'The query', 'Rename one of them with AS.');
    async function* batches(): AsyncGenerator<string[]> {
      let line = 0;
      try {
        for await (const batch of rows) yield batch.map((row) => recordLine(++line, row));
      } catch (error) {
        throw explain(
          error,
          line === 0 ? checkQuery : 'It broke off part of the way. Mend the cause, and run it again.',
        );
      }
    }
    return recordsOf({ format: 'table', columns, types }, batches(), () => database.close());
  } catch (error) {
    database.close();
    throw explain(error, checkQuery);
  }
}
