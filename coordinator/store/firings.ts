// The history of schedules.
import { limits } from '@idlegrid/protocol';
import type { StoredJob } from './jobs.ts';
import type { Db, FiringRow } from './tables.ts';

export type NewFiring = Pick<FiringRow, 'at' | 'date' | 'state'> &
  Partial<Pick<FiringRow, 'until' | 'askedBy' | 'job' | 'reason'>>;

/** A schedule's name is its team's own. */
interface Named {
  team: string;
  name: string;
}

const blank = { until: null, askedBy: null, job: null, reason: null, endedAt: null, results: 0, rejected: 0 };

/** Newest first. */
export function listFirings(db: Db, { team, name }: Named, limit: number): Promise<FiringRow[]> {
  const all = db.selectFrom('firings').selectAll().where('team', '=', team).where('schedule', '=', name);
  return all.orderBy('number', 'desc').limit(limit).execute();
}

/** Firings that came to nothing for one reason share a row, so that they push no real run out of the history. */
export async function addToHistory(db: Db, { team, name }: Named, firings: NewFiring[]): Promise<void> {
  for (const firing of firings) {
    const [last] = await listFirings(db, { team, name }, 1);
    const number = last?.number ?? 0;
    if (!firing.job && last?.state === firing.state && last.reason === firing.reason) {
      const row = db
        .updateTable('firings')
        .where('team', '=', team)
        .where('schedule', '=', name)
        .where('number', '=', number);
      await row.set({ until: firing.until ?? firing.at }).execute();
      continue;
    }
    const row = { ...blank, ...firing, team, schedule: name, number: number + 1 };
    await db.insertInto('firings').values(row).execute();
    const old = db.deleteFrom('firings').where('number', '<=', row.number - limits.firingsKept);
    await old.where('team', '=', team).where('schedule', '=', name).execute();
  }
}

/** So that the history still tells how a run went once its job is deleted. */
export async function recordEnding(db: Db, job: Readonly<StoredJob>): Promise<void> {
  const { id, team, schedule, state, endedAt, results, rejected } = job;
  if (state === 'pending' || state === 'active') return;
  const row = db.updateTable('firings').where('team', '=', team).where('schedule', '=', schedule).where('job', '=', id);
  await row.set({ state, endedAt, results, rejected }).execute();
}
