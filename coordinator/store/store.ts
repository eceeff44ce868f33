import type { Db } from './tables.ts';

export interface Store {
  /** For reading what is committed. Never use it inside `write`. */
  db: Db;
  /** One transaction, which is on disk when the promise settles. */
  write<T>(statements: (transaction: Db) => Promise<T>): Promise<T>;
  /** Gives some of the space that deleted rows left back to the system. Says whether more remains. */
  reclaimSpace(): Promise<boolean>;
  close(): Promise<void>;
}
