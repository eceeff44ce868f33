import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Vocabulary } from './store.ts';
import type { Db, Tables } from './tables.ts';

export const sqliteVocabulary: Vocabulary = { int: 'integer', key: 'text', bytes: 'blob' };

/** Preparing a small statement costs about as much as running it, so the recent ones are kept. */
export function queriesOn(database: Sqlite.Database): Db {
  const prepared = new LRUCache<string, Sqlite.Statement>({
    max: 500,
    maxSize: 2 ** 18,
    sizeCalculation: (_statement, text) => text.length,
    memoMethod: (text) => database.prepare(text),
  });
  // On a full disk SQLite rolls back by itself. Doing it again would fail, and that error would hide the real one.
  const prepare = (text: string): Sqlite.Statement =>
    prepared.memo(text === 'rollback' && !database.inTransaction ? 'select 1' : text);
  const caching = { prepare, close: () => void database.close() };
  return new Kysely<Tables>({ dialect: new SqliteDialect({ database: caching }) });
}

/** Opens a file as it is, or makes an empty one. */
export function connectSqlite(file: string): { database: Sqlite.Database; db: Db } {
  const database = new Sqlite(file);
  database.pragma('auto_vacuum = incremental'); // Takes effect only before the first table exists.
  database.pragma('synchronous = full');
  return { database, db: queriesOn(database) };
}
