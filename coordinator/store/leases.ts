import type { Db, HistoryRow, LeaseRow } from './tables.ts';

export function listLeases(db: Db): Promise<LeaseRow[]> {
  return db.selectFrom('leases').selectAll().orderBy('issuedAt').orderBy('id').execute();
}

export function listHistories(db: Db): Promise<HistoryRow[]> {
  return db.selectFrom('histories').selectAll().orderBy('job').orderBy('index').execute();
}
