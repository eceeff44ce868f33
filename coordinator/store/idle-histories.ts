import type { IdleHistory } from '@idlegrid/policy';
import type { Db } from './tables.ts';

export async function listIdleHistories(db: Db): Promise<[pool: string, IdleHistory][]> {
  const rows = await db.selectFrom('idleHistories').selectAll().execute();
  return rows.map(({ pool, history }) => [pool, JSON.parse(history) as IdleHistory]);
}

export async function saveIdleHistory(db: Db, pool: string, idle: IdleHistory): Promise<void> {
  const history = JSON.stringify(idle);
  await db
    .insertInto('idleHistories')
    .values({ pool, history })
    .onConflict((conflict) => conflict.column('pool').doUpdateSet({ history }))
    .execute();
}
