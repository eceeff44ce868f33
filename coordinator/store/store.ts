import type { Db } from './tables.ts';

export interface Store {
  /** For reading what is committed. Never use it inside `write`. */
  db: Db;
  /** One transaction, which is on disk when the promise settles. They run one at a time. */
  write<T>(statements: (transaction: Db) => Promise<T>): Promise<T>;
  /** All that is committed now, which stays as it is however long it is read, and holds up no write. */
  snapshot(): Promise<Snapshot>;
  /** Gives some of the space that deleted rows left back to the system. Says whether more remains. */
  reclaimSpace(): Promise<boolean>;
  close(): Promise<void>;
}

export interface Snapshot {
  db: Db;
  close(): Promise<void>;
}

/** One coordinator's time as the leader. Closing the store ends it. */
export interface Term {
  store: Store;
  /** Aborts, with the reason, once the store can commit nothing more. */
  lost: AbortSignal;
}

/** Where a grid is kept. Any number of coordinators may wait on a PostgreSQL database, and one of them leads. */
export interface Database {
  /** A transaction for what a standby needs too, such as its certificate. It needs no lead, and follows any migration. */
  setUp<T>(statements: (transaction: Db) => Promise<T>): Promise<T>;
  /** Takes the lead, unless another coordinator has it. */
  lead(): Promise<Term | undefined>;
  close(): Promise<void>;
}
