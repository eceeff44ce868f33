import type { Amendment, Version } from '@idlegrid/protocol';
import type { AmendmentRow, Db } from './tables.ts';

export interface StoredAmendment extends Pick<AmendmentRow, 'number' | 'job'> {
  change: Amendment;
}

export type Label = Pick<Version, 'changed'> & { name?: string };

export async function insertAmendment(db: Db, row: AmendmentRow): Promise<void> {
  await db.insertInto('amendments').values(row).execute();
}

export async function listAmendmentsAfter(db: Db, root: number, after: number): Promise<StoredAmendment[]> {
  const later = db.selectFrom('amendments').where('root', '=', root).where('number', '>', after);
  const rows = await later.select(['number', 'job', 'change']).orderBy('number').execute();
  return rows.map((row) => ({ ...row, change: JSON.parse(row.change) as Amendment }));
}

/** The amendments that changed a task, without the change itself, which may be large. */
export async function listLabels(db: Db, root: number): Promise<(Label & Omit<AmendmentRow, 'change' | 'label'>)[]> {
  const labelled = db.selectFrom('amendments').where('root', '=', root).where('label', 'is not', null);
  const rows = await labelled.select(['root', 'number', 'job', 'label', 'at', 'who']).orderBy('number').execute();
  return rows.map(({ label, ...row }) => ({ ...row, ...(JSON.parse(label!) as Label) }));
}
