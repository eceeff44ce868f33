// Makes a grid from a backup. It appears all at once, by a rename or a commit, or not at all.
import { existsSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { GridError, messageOf } from '@idlegrid/basics';
import { claimFolder, notePostgres, postgresNoteOf, sqliteFileOf } from '../store/data-folder.ts';
import { migrate, type Vocabulary } from '../store/migrations.ts';
import { connectSqlite, sqliteVocabulary } from '../store/sqlite-connection.ts';
import { upgradeSqlite } from '../store/sqlite-upgrade.ts';
import type { Db } from '../store/tables.ts';
import { insertRows } from '../store/whole-tables.ts';
import { checkBackup, readBackup, type Header } from './file.ts';

export interface RestoreOptions {
  file: string;
  dataDir: string;
  databaseUrl?: string;
}

type Load = (transaction: Db, vocabulary: Vocabulary) => Promise<void>;

export async function restoreBackup({ file, dataDir, databaseUrl }: RestoreOptions): Promise<Header> {
  const header = await checkBackup(file);
  using held = new DisposableStack();
  held.defer(await claimFolder(dataDir));
  // A folder whose grid was in PostgreSQL holds none of it, and may serve a restored one there.
  if (existsSync(sqliteFileOf(dataDir)) || (!databaseUrl && existsSync(postgresNoteOf(dataDir)))) {
    throw new GridError(`${dataDir} already holds a grid, and a restore replaces none. Give --data a new folder.`);
  }

  const load: Load = async (transaction, vocabulary) => {
    await migrate(transaction, vocabulary, header.format);
    await transaction.deleteFrom('settings').execute(); // The backup has its own.
    for await (const { table, rows } of readBackup(file, header)) await insertRows(transaction, table, rows);
    await migrate(transaction, vocabulary);
  };
  await (databaseUrl ? intoPostgres(databaseUrl, dataDir, load) : intoFolder(dataDir, load));
  return header;
}

async function intoFolder(dataDir: string, load: Load): Promise<void> {
  const draft = `${sqliteFileOf(dataDir)}.restoring`;
  const discard = (): Promise<unknown> =>
    Promise.all([draft, `${draft}-journal`].map((path) => rm(path, { force: true })));
  await discard();
  try {
    await writeFile(draft, '', { mode: 0o600 });
    const { db } = connectSqlite(draft);
    await db
      .transaction()
      .execute((transaction) => load(transaction, sqliteVocabulary))
      .finally(() => db.destroy());
    await upgradeSqlite(draft);
  } catch (error) {
    await discard();
    if (error instanceof GridError) throw error;
    throw new GridError(`Cannot restore into ${dataDir}: ${messageOf(error)}. Nothing was kept.`);
  }
  // SQLite would apply the log of a database that was deleted from here to the new one.
  await rm(`${sqliteFileOf(dataDir)}-wal`, { force: true });
  await rename(draft, sqliteFileOf(dataDir));
  if (process.platform === 'win32') return;
  await using folder = await open(dataDir);
  await folder.sync();
}

async function intoPostgres(url: string, dataDir: string, load: Load): Promise<void> {
  const { fillEmptyDatabase } = await import('../store/postgres/database.ts');
  await fillEmptyDatabase(url, load);
  await notePostgres(dataDir);
}
