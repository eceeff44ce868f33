import { GridError } from '@idlegrid/basics';
import { explainDatabaseError, isDatabaseUrl, redactUrl, remedyFor } from '@idlegrid/databases';
import type { Database, Purpose } from './database.ts';

/** Each driver is loaded only when its kind of URL is used. */
export async function connect(url: string, purpose: Purpose): Promise<Database> {
  if (!isDatabaseUrl(url)) {
    throw new GridError('A database URL starts with postgres://, mysql://, mariadb:// or sqlite:.');
  }
  try {
    if (/^sqlite:/i.test(url)) return await (await import('./sqlite.ts')).openSqlite(url, purpose);
    if (/^postgres/i.test(url)) return await (await import('./postgres.ts')).openPostgres(url, purpose);
    return await (await import('./mysql.ts')).openMysql(url, purpose);
  } catch (error) {
    const remedy = remedyFor(error) ?? 'Check the URL, and that the database is there.';
    throw explainDatabaseError(error, `Cannot open ${redactUrl(url)}`, remedy);
  }
}
