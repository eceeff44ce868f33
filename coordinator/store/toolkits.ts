// The toolkits' archives that are in the folder of files, and when a job or a schedule last had each.
import type { StoredFile, StoredName } from '@idlegrid/protocol';
import { slices } from './slices.ts';
import { insertRows } from './bulk.ts';
import type { Db } from './tables.ts';

export async function markToolkitsUsed(db: Db, archives: StoredFile[], usedAt: number): Promise<void> {
  for (const some of slices(archives)) {
    await db
      .insertInto('toolkits')
      .values(some.map(({ hash, bytes }) => ({ hash, bytes, usedAt })))
      .onConflict((conflict) => conflict.column('hash').doUpdateSet({ usedAt }))
      .execute();
  }
}

/** The longest unused comes first. */
export function listToolkitsUnusedSince(db: Db, since: number): Promise<(StoredFile & { usedAt: number })[]> {
  return db.selectFrom('toolkits').selectAll().where('usedAt', '<', since).orderBy('usedAt').execute();
}

/** Notes its file as loose, unless it has been used since. */
export async function dropToolkit(db: Db, hash: StoredName, unusedSince: number): Promise<void> {
  const unused = db.deleteFrom('toolkits').where('hash', '=', hash).where('usedAt', '<', unusedSince);
  await insertRows(db, 'looseFiles', await unused.returning('hash').execute(), ['hash']);
}
