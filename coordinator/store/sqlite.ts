import Sqlite from 'better-sqlite3';
import { Kysely, sql, SqliteDialect } from 'kysely';
import { LRUCache } from 'lru-cache';
import { migrate, type Vocabulary } from './migrations.ts';
import type { Database, Snapshot, Store } from './store.ts';
import type { Db, Tables } from './tables.ts';

export const sqliteVocabulary: Vocabulary = { int: 'integer', key: 'text', bytes: 'blob' };
const pagesReclaimedAtOnce = 2000;

/** Preparing a small statement costs about as much as running it, so the recent ones are kept. */
function queriesOn(database: Sqlite.Database): Db {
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

export async function openSqlite(file: string): Promise<Store> {
  const { database, db } = connectSqlite(file);
  database.pragma('journal_mode = wal');
  database.pragma('wal_autocheckpoint = 4000'); // A page that changes again and again is then copied less often.
  database.pragma(`journal_size_limit = ${32 * 2 ** 20}`);

  /** A checkpoint would otherwise stop the whole process to wait for a snapshot. */
  function truncateLogUnlessRead(): void {
    const patienceMs = database.pragma('busy_timeout', { simple: true }) as number;
    database.pragma('busy_timeout = 0');
    database.pragma('wal_checkpoint(truncate)');
    database.pragma(`busy_timeout = ${patienceMs}`);
  }

  const store: Store = {
    db,
    write: (statements) => db.transaction().execute(statements),
    snapshot: async () => openSnapshot(file),
    reclaimSpace: () =>
      db.connection().execute(async (connection) => {
        database.pragma(`incremental_vacuum(${pagesReclaimedAtOnce})`);
        const { rows } = await sql<{ freelist_count: number }>`pragma freelist_count`.execute(connection);
        if (rows[0]!.freelist_count > 0) return true;
        truncateLogUnlessRead();
        return false;
      }),
    close: () => db.destroy(),
  };
  try {
    await store.write((transaction) => migrate(transaction, sqliteVocabulary));
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

function openSnapshot(file: string): Snapshot {
  const database = new Sqlite(file, { readonly: true });
  database.exec('begin; select count(*) from settings'); // The first read fixes what the transaction sees.
  return { db: queriesOn(database), close: async () => void database.close() };
}

/** The lock on its folder keeps other coordinators away, so the lead is never contested. */
export async function sqliteDatabase(file: string): Promise<Database> {
  const store = await openSqlite(file);
  return {
    setUp: (statements) => store.write(statements),
    lead: async () => ({ store, lost: new AbortController().signal }),
    close: () => store.close(),
  };
}
