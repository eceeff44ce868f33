import { selectInSlices } from './slices.ts';
import type { CheckRow, Db, HistoryRow, LeaseRow } from './tables.ts';

export function listLeases(db: Db): Promise<LeaseRow[]> {
  return db.selectFrom('leases').selectAll().orderBy('issuedAt').orderBy('id').execute();
}

export function listHistories(db: Db): Promise<HistoryRow[]> {
  return db.selectFrom('histories').selectAll().orderBy('job').orderBy('index').execute();
}

export function listChecks(db: Db, jobs: number[]): Promise<CheckRow[]> {
  return selectInSlices(jobs, (some) =>
    db.selectFrom('checks').selectAll().where('job', 'in', some).orderBy('job').orderBy('first').execute(),
  );
}
