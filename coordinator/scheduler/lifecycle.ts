// How jobs start, go on and end, and how that spreads through a workflow.
import type { TaskError } from '@idlegrid/protocol';
import { doneOf } from '../store/jobs.ts';
import type { Grid } from './grid.ts';
import { forget } from './leases.ts';
import { Meter } from './meter.ts';
import { rootOf, withAncestors, withDescendants, type Job } from './model.ts';
import { awaitsFeed, forgetHistories, requeue, review } from './queueing.ts';
import { only } from './ranges.ts';

/** An iterator makes no further step while this many of its children are unfinished. */
const openChildrenAllowed = 1000;

type Counts = Partial<Pick<Job, 'total' | 'results' | 'skipped' | 'rejected' | 'openInputs'>>;

/** Adds to the counts of a job and of every job around it. */
export function count(
  grid: Grid,
  job: Job,
  { total = 0, results = 0, skipped = 0, rejected = 0, openInputs = 0 }: Counts,
): void {
  for (const each of withAncestors(job)) {
    each.total += total;
    each.results += results;
    each.skipped += skipped;
    each.rejected += rejected;
    each.openInputs += openInputs;
    each.meter?.add(Math.max(0, results + skipped + rejected), grid.nowMs);
    grid.save(each);
  }
}

/** Sets what a running call says of its own progress. Its ancestors count that as a part of one record. */
export function setProgress(grid: Grid, call: Job, progress: Job['progress']): void {
  const change = (progress ? progress.done / progress.total : 0) - call.partial;
  call.progress = progress;
  for (const each of withAncestors(call)) {
    each.partial = Math.max(0, each.partial + change);
    grid.batch.moved.getOrInsert(each, undefined);
  }
}

export function register(grid: Grid, job: Job): void {
  grid.jobs.set(job.id, job);
  if (job.key !== null) grid.jobsByKey.set(job.key, job);
  if (job.input?.source.from === 'upload' && !job.input.whole) grid.uploads.set(job, grid.nowMs);
}

export function start(grid: Grid, job: Job): void {
  job.state = 'active';
  if (job.delayMs > 0) job.notBefore ||= grid.now + job.delayMs;
  grid.save(job);
  resume(grid, job);
}

/** Takes up an active job, whether it has just started or the coordinator has. */
export function resume(grid: Grid, job: Job): void {
  job.notBefore = Math.min(job.notBefore, grid.now + job.delayMs); // The clock may have been set back.
  if (job.notBefore > grid.now) {
    job.sleeping = true;
    return grid.later(job.notBefore - grid.now, () => job.state === 'active' && resume(grid, job));
  }
  job.sleeping = false;
  if (job.kind !== 'call') job.meter = new Meter(grid.nowMs);
  if (awaitsFeed(job)) {
    grid.feeding.add(job);
    grid.batch.toFeed.push(job);
  }
  if (job.kind === 'group' || job.kind === 'iterator') {
    for (const child of job.children ?? []) if (child.state === 'pending') start(grid, child);
  }
  if (job.iteration?.phase === 'stepping') requeue(grid, job, only(job.iteration.answered));
  grid.batch.unsettled.add(job);
  grid.batch.stirred = true;
}

/** Moves jobs on until none can. It is a loop, not a recursion, because a chain may be very long. */
export function settle(grid: Grid): void {
  const { unsettled } = grid.batch;
  for (const job of unsettled) {
    unsettled.delete(job);
    if (job.state !== 'active' || job.sleeping) continue;
    if (isComplete(job)) close(grid, job, 'done');
    else advance(grid, job);
  }
}

function isComplete(job: Job): boolean {
  if (job.checks?.size || job.verification?.wrong.some(({ undone }) => !undone)) return false;
  if (job.kind === 'call' || job.kind === 'map') return job.openInputs === 0 && doneOf(job) === job.total;
  return !job.children?.size && (job.iteration?.phase ?? 'exhausted') === 'exhausted';
}

function advance(grid: Grid, job: Job): void {
  const { iteration } = job;
  if (job.kind === 'chain') {
    const step = job.children!.values().next().value!;
    if (step.state === 'pending') start(grid, step);
  } else if (iteration?.phase === 'resting' && iteration.stepDue && (job.children?.size ?? 0) < openChildrenAllowed) {
    Object.assign(iteration, { phase: 'stepping', stepDue: false });
    grid.save(job);
    requeue(grid, job, only(iteration.answered));
  } else {
    review(grid, job);
  }
}

export function gridError(message: string): TaskError {
  return { name: 'GridError', message };
}

/** Fails a job and those around it, and cancels the rest of their workflow. */
export function fail(grid: Grid, job: Job, error: TaskError): void {
  if (job.endedAt !== null) return;
  const failing = new Set(withAncestors(job));
  for (const each of [...withDescendants(rootOf(job))].reverse()) {
    if (failing.has(each)) each.error = error;
    close(grid, each, failing.has(each) ? 'failed' : 'cancelled');
  }
}

/** A workflow cannot give its result without all its parts, so cancelling one fails those around it. */
export function cancel(grid: Grid, job: Job): void {
  for (const each of [...withDescendants(job)].reverse()) close(grid, each, 'cancelled');
  if (job.up) fail(grid, job.up, gridError(`Job ${job.id} (${job.name}), a part of this one, was cancelled.`));
}

function close(grid: Grid, job: Job, state: 'done' | 'failed' | 'cancelled'): void {
  const { up, progress } = job;
  job.state = state;
  job.endedAt = grid.now;
  const { retain } = job.options;
  // Only a whole workflow is archived or deleted, so a parent never loses a child's result.
  if (!up && retain !== 'keep') job.expiresAt = grid.now + (retain === 'archive' ? 0 : retain);
  grid.save(job);

  for (const lease of job.leases ?? []) {
    if (lease.state !== 'withdrawn') grid.send(lease.agent, { type: 'cancel', lease: lease.id });
    forget(grid, lease);
  }
  if (job.backlog) forgetHistories(grid, job, job.backlog.histories.keys());
  if (progress) {
    setProgress(grid, job, undefined);
    job.progress = state === 'done' ? { ...progress, done: progress.total } : progress;
  }
  grid.lanes.place(job, false);
  grid.jobs.delete(job.id);
  grid.uploads.delete(job);
  grid.feeding.delete(job);
  if (job.key !== null) grid.jobsByKey.delete(job.key);

  if (up) {
    up.children!.delete(job);
    if (up.iteration) up.iteration.stepDue = true;
    grid.save(up);
    grid.batch.unsettled.add(up);
  } else if (job.kind !== 'call') {
    grid.surroundings.log.info({ job: job.id, name: job.name, state }, 'job ended');
  }
}
