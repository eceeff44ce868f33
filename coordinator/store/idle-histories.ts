import { IdleHistory, type StoredHistory } from '@idlegrid/policy';
import type { Db } from './tables.ts';

interface PlacedHistory {
  pool: string;
  timezone: string;
  history: IdleHistory;
}

/** One at a time, since the text of each is large. */
export async function* listIdleHistories(db: Db): AsyncGenerator<PlacedHistory> {
  const table = db.selectFrom('idleHistories');
  for (const place of await table.select(['pool', 'timezone']).orderBy('pool').orderBy('timezone').execute()) {
    const { history } = await table
      .select('history')
      .where((row) => row.and(place))
      .executeTakeFirstOrThrow();
    yield { ...place, history: new IdleHistory(JSON.parse(history) as StoredHistory) };
  }
}

export async function saveIdleHistory(db: Db, placed: PlacedHistory): Promise<void> {
  await db
    .insertInto('idleHistories')
    .values({ ...placed, history: JSON.stringify(placed.history) })
    .onConflict((conflict) =>
      conflict.columns(['pool', 'timezone']).doUpdateSet((row) => ({ history: row.ref('excluded.history') })),
    )
    .execute();
}
