// The work of the whole fleet over time, for the charts. No agent's own is kept.
import type { Reply } from '@idlegrid/protocol';
import { addActivity, listActivity } from '../store/activity.ts';
import type { Grid } from './grid.ts';

const bucketMs = 300_000;
const saveEveryMs = 10_000;
const spans = { day: { stepMs: bucketMs, steps: 288 }, week: { stepMs: 3_600_000, steps: 168 } };

export function coresAtWork(grid: Grid): number {
  let cores = 0;
  for (const { weight, connection } of grid.agents.values())
    cores += Math.min(1, weight) * (connection?.capacity?.slots ?? 0);
  return Math.max(0, Math.round(cores * 100) / 100);
}

export function trackActivity(grid: Grid, passedMs: number): void {
  const { activity, now } = grid;
  if (grid.leases.size > 0) activity.coreMs += coresAtWork(grid) * passedMs;
  if (Math.abs(now - activity.savedAt) < saveEveryMs || activity.coreMs + activity.records === 0) return;
  const sums = { at: now - (now % bucketMs), coreMs: Math.round(activity.coreMs), records: activity.records };
  grid.batch.changes.statements.push((db) => addActivity(db, sums));
  Object.assign(activity, { coreMs: 0, records: 0, savedAt: now });
}

export async function readActivity(grid: Grid, span: keyof typeof spans): Promise<Reply<'getActivity'>> {
  const { stepMs, steps } = spans[span];
  const { now } = grid;
  const since = now - (now % stepMs) - (steps - 1) * stepMs;
  const rows = [...(await listActivity(grid.db, since)), { ...grid.activity, at: now }];
  const byStep = Map.groupBy(rows, ({ at }) => Math.floor((at - since) / stepMs));
  return Array.from({ length: steps }, (_, step) => {
    const at = since + step * stepMs;
    const ms = Math.max(saveEveryMs, Math.min(stepMs, now - at));
    const sum = (key: 'coreMs' | 'records'): number =>
      (byStep.get(step) ?? []).reduce((total, row) => total + row[key], 0);
    return { at, coresAtWork: sum('coreMs') / ms, recordsPerSecond: (1000 * sum('records')) / ms };
  });
}
