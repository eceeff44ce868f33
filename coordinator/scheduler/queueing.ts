// Keeps the rule that a record with neither an outcome nor a live lease is queued.
import { placeOf } from '../store/changes.ts';
import { Backlog, type History } from './backlog.ts';
import type { Grid } from './grid.ts';
import { restOf, type Job } from './model.ts';
import { only, RangeSet, type Range } from './ranges.ts';

export function backlogOf(job: Job): Backlog {
  if (!job.backlog) {
    job.backlog = new Backlog();
    if (job.kind !== 'iterator') job.backlog.fresh.add({ first: 0, end: job.total });
  }
  return job.backlog;
}

/** Input that the coordinator fetches is fetched anew after a restart, so no work is done on it until it is whole. */
export function awaitsFeed({ input }: Job): boolean {
  return input !== null && !input.whole && input.source.from !== 'upload';
}

export function isRunnable(job: Job): boolean {
  return job.state === 'active' && !job.paused && !job.sleeping && job.definition !== undefined && !awaitsFeed(job);
}

/** Call after any change to what a job has queued, or to whether it may run. */
export function review(grid: Grid, job: Job): void {
  const records = job.backlog?.hasQueued ?? (job.kind !== 'iterator' && job.total > 0);
  const queued = records || (job.checks?.values().some(({ running }) => !running) ?? false);
  grid.lanes.place(job, queued && isRunnable(job));
}

/** Queues records that a lease or a delay has let go of, unless they are done or under another live lease. */
export function requeue(grid: Grid, job: Job, range: Range): void {
  const backlog = backlogOf(job);
  const leased = new RangeSet();
  for (const lease of job.contested ?? []) leased.add(restOf(lease));
  for (const gap of backlog.done.gapsIn(range).flatMap((open) => leased.gapsIn(open))) {
    backlog.take(gap);
    for (const index of backlog.queue(gap, grid.now)) rest(grid, job, index);
  }
  review(grid, job);
  grid.batch.stirred = true;
}

function rest(grid: Grid, job: Job, index: number): void {
  const backlog = backlogOf(job);
  grid.later(backlog.histories.get(index)!.notBefore - grid.now, () => {
    if (backlog.resting.has(index) && job.state === 'active') requeue(grid, job, only(index));
  });
}

export function amendHistory(grid: Grid, job: Job, index: number, amend: (history: History) => void): History {
  const blank = { charges: 0, failedOn: [], crashed: false, delayMs: 0, notBefore: 0, checkpointed: false, yields: 0 };
  const history = backlogOf(job).histories.getOrInsert(index, blank);
  amend(history);
  grid.batch.changes.histories.set(placeOf(job.seq, index), { job: job.seq, index, history: JSON.stringify(history) });
  return history;
}

export function forgetHistories(grid: Grid, job: Job, indexes: Iterable<number>): void {
  for (const index of indexes) grid.batch.changes.histories.set(placeOf(job.seq, index), null);
}
