import Database from 'better-sqlite3';
import { Kysely, sql, SqliteDialect } from 'kysely';
import { migrate } from './migrations.ts';
import type { Store } from './store.ts';
import type { Tables } from './tables.ts';

const pagesReclaimedAtOnce = 2000;

export async function openSqlite(file: string): Promise<Store> {
  const database = new Database(file);
  database.pragma('auto_vacuum = incremental'); // Takes effect only before the first table exists.
  database.pragma('journal_mode = wal');
  database.pragma('synchronous = full');
  database.pragma(`journal_size_limit = ${32 * 2 ** 20}`);
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });

  const store: Store = {
    db,
    write: (statements) => db.transaction().execute(statements),
    reclaimSpace: () =>
      db.connection().execute(async (connection) => {
        database.pragma(`incremental_vacuum(${pagesReclaimedAtOnce})`);
        const { rows } = await sql<{ freelist_count: number }>`pragma freelist_count`.execute(connection);
        if (rows[0]!.freelist_count > 0) return true;
        database.pragma('wal_checkpoint(truncate)');
        return false;
      }),
    close: () => db.destroy(),
  };
  try {
    await store.write((transaction) => migrate(transaction, { int: 'integer', bytes: 'blob' }));
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}
