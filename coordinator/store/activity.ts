import type { Db, Tables } from './tables.ts';

export async function addActivity(db: Db, sums: Tables['activity']): Promise<void> {
  await db
    .insertInto('activity')
    .values(sums)
    .onConflict((conflict) =>
      conflict.column('at').doUpdateSet((row) => ({
        coreMs: row('activity.coreMs', '+', sums.coreMs),
        records: row('activity.records', '+', sums.records),
      })),
    )
    .execute();
}

export function listActivity(db: Db, since: number): Promise<Tables['activity'][]> {
  return db.selectFrom('activity').selectAll().where('at', '>=', since).execute();
}

export async function deleteActivity(db: Db, before: number): Promise<void> {
  await db.deleteFrom('activity').where('at', '<', before).execute();
}
