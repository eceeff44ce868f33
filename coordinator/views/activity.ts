import type { Reply } from '@idlegrid/protocol';
import { listActivity } from '../store/activity.ts';
import { activityBucketMs, activitySavedEveryMs } from '../work/index.ts';
import type { Grid } from '../writer/index.ts';

const spans = { day: { stepMs: activityBucketMs, steps: 288 }, week: { stepMs: 3_600_000, steps: 168 } };

export async function readActivity({ batch, work }: Grid, span: keyof typeof spans): Promise<Reply<'getActivity'>> {
  const { stepMs, steps } = spans[span];
  const { now } = batch;
  const since = now - (now % stepMs) - (steps - 1) * stepMs;
  const rows = [...(await listActivity(batch.db, since)), { ...work.activity.unsaved, at: now }];
  const byStep = Map.groupBy(rows, ({ at }) => Math.floor((at - since) / stepMs));
  return Array.from({ length: steps }, (_, step) => {
    const at = since + step * stepMs;
    const ms = Math.max(activitySavedEveryMs, Math.min(stepMs, now - at));
    const sum = (key: 'coreMs' | 'records'): number =>
      (byStep.get(step) ?? []).reduce((total, row) => total + row[key], 0);
    return { at, coresAtWork: sum('coreMs') / ms, recordsPerSecond: (1000 * sum('records')) / ms };
  });
}
