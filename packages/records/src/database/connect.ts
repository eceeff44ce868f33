import { GridError, messageOf } from '@idlegrid/basics';
import type { Database } from './database.ts';
import { connectMysql } from './mysql.ts';
import { connectPostgres } from './postgres.ts';
import { openSqlite } from './sqlite.ts';
import { checkServerUrl, isDatabaseUrl, redactUrl, sqlitePath } from './url.ts';

/** Each driver is loaded only when its kind of URL is used. */
export async function connect(url: string, purpose: 'read' | 'write'): Promise<Database> {
  if (!isDatabaseUrl(url)) {
    throw new GridError('A database URL starts with postgres://, mysql://, mariadb:// or sqlite:.');
  }
  try {
    if (/^sqlite:/i.test(url)) return await openSqlite(sqlitePath(url), purpose);
    checkServerUrl(url);
    return await (/^postgres/i.test(url) ? connectPostgres(url) : connectMysql(url));
  } catch (error) {
    throw explainDatabaseError(
      error,
      `Cannot open ${redactUrl(url)}`,
      'Check the URL, and that the database is there.',
    );
  }
}

/** Keeps a driver's words but not its error, whose properties can hold the URL with its password. */
export function explainDatabaseError(error: unknown, what: string, remedy: string): GridError {
  if (error instanceof GridError) return error;
  // Node reports a host's several addresses together, under an empty message.
  const words = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  return new GridError(
    `${what}: ${words
      .slice(0, 1000)
      .replace(/\p{Cc}/gu, ' ')
      .replace(/\.$/, '')}. ${remedy}`,
  );
}
