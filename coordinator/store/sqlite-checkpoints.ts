// SQLite copies its log into the database at a commit, whenever the log is about 16MB long. A snapshot prevents that
// for as long as it is open, and to copy all that has gathered by then would stop the process. A thread does it.
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type Sqlite from 'better-sqlite3';

/** More than SQLite's default, so that a page that changes again and again is copied less often. */
const logPages = 4000;
const logBytesKept = 32 * 2 ** 20;

/** Each pass copies what was written during the one before it, until little is left. */
const catchUp = `
  const { driver, file } = require('node:worker_threads').workerData;
  const database = new (require(driver))(file, { fileMustExist: true });
  database.pragma('synchronous = full');
  for (let copied = 0, before = -Infinity; copied - before > ${logPages / 4}; )
    [before, copied] = [copied, database.pragma('wal_checkpoint(passive)')[0].checkpointed];
  database.close();`;

export class Checkpoints {
  readonly #database: Sqlite.Database;
  #holds = 0;
  #catchingUp: Promise<unknown> = Promise.resolve();

  constructor(database: Sqlite.Database) {
    this.#database = database;
    database.pragma(`wal_autocheckpoint = ${logPages}`);
    database.pragma(`journal_size_limit = ${logBytesKept}`);
  }

  /** Call it when a snapshot opens. */
  hold(): void {
    if (this.#holds++ === 0) this.#database.pragma('wal_autocheckpoint = 0');
  }

  /** Call it once the snapshot has closed. */
  async release(): Promise<void> {
    await (this.#catchingUp = this.#catchingUp.then(() => this.#catchUp()));
    if (--this.#holds === 0 && this.#database.open) this.#database.pragma(`wal_autocheckpoint = ${logPages}`);
  }

  /** Copies the log now, unless that would have to wait for a reader. `truncate` also gives the log's space back. */
  copyLog(mode: 'passive' | 'truncate'): void {
    if (this.#holds > 0) return;
    const patienceMs = this.#database.pragma('busy_timeout', { simple: true }) as number;
    this.#database.pragma('busy_timeout = 0');
    try {
      this.#database.pragma(`wal_checkpoint(${mode})`);
    } finally {
      this.#database.pragma(`busy_timeout = ${patienceMs}`);
    }
  }

  async settled(): Promise<void> {
    await this.#catchingUp;
  }

  async #catchUp(): Promise<void> {
    const file = this.#database.name;
    if ((statSync(`${file}-wal`, { throwIfNoEntry: false })?.size ?? 0) <= logBytesKept) return;
    const driver = createRequire(import.meta.url).resolve('better-sqlite3');
    // Where the thread fails, the next commit copies the log, and reports any fault of the disk.
    await once(new Worker(catchUp, { eval: true, workerData: { driver, file } }), 'exit').catch(() => {});
  }
}
