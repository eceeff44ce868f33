import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import Database from 'better-sqlite3';

/** Holds a data folder until the returned function is called. The system drops SQLite's lock if the process dies. */
export function lockFolder(dataDir: string): () => void {
  const lock = new Database(join(dataDir, 'serve.lock'), { timeout: 500 });
  try {
    lock.pragma('journal_mode = memory');
    lock.exec('begin exclusive');
    return () => void lock.close();
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new GridError(
      `Another coordinator is already serving ${dataDir}. Stop it, or give this one another --data folder.`,
    );
  }
}
