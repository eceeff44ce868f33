// Rebuilds the live state from the database: at start, and after any batch that could not be committed.
import { timing } from '@idlegrid/protocol';
import { listAgents } from '../store/agents.ts';
import { findLastAudit } from '../store/audit.ts';
import { listIdleHistories } from '../store/idle-histories.ts';
import { readSetting } from '../store/settings.ts';
import { doneOf, findLastSeq, findTasks, listUnfinishedJobs, type StoredJob } from '../store/jobs.ts';
import { listHistories, listLeases } from '../store/leases.ts';
import { listExtents } from '../store/runs.ts';
import { listSchedules } from '../store/schedules.ts';
import type { History } from './backlog.ts';
import { addAgent } from './enrolment.ts';
import type { Grid } from './grid.ts';
import { clearInput } from './input.ts';
import { attach, contest, newLease } from './leases.ts';
import { register, resume } from './lifecycle.ts';
import { liveJob, type Job } from './model.ts';
import { awaitsFeed, backlogOf, requeue } from './queueing.ts';
import { only } from './ranges.ts';
import { loadChecks } from './verifying.ts';

export async function recover(grid: Grid): Promise<void> {
  const { db } = grid;
  grid.lastSeq = await findLastSeq(db);
  grid.lastAudit = await findLastAudit(db);
  grid.paused = (await readSetting(db, 'paused')) === 'true';
  for (const [pool, history] of await listIdleHistories(db)) grid.idleHistories.set(pool, history);
  for (const schedule of await listSchedules(db)) grid.schedules.set(schedule.name, schedule);
  for (const stored of await listAgents(db)) addAgent(grid, stored).graceEndsMs = grid.nowMs + timing.silenceMs;

  const jobs = await loadJobs(grid, await listUnfinishedJobs(db));
  const bySeq = new Map(jobs.map((job) => [job.seq, job]));
  const histories = await listHistories(db);
  for (const { job, index, history } of histories)
    backlogOf(bySeq.get(job)!).histories.set(index, JSON.parse(history) as History);
  for (const { job, index } of histories) requeue(grid, bySeq.get(job)!, only(index));
  for (const { id, job, agent, first, count, next, state, careful, issuedAt } of await listLeases(db)) {
    const lease = newLease(
      grid,
      grid.agents.get(agent)!,
      bySeq.get(job)!,
      { first, end: first + count },
      careful === 1,
    );
    attach(grid, Object.assign(lease, { id, next, state, issuedAt, startedMs: grid.nowMs }));
    if (state === 'live') contest(lease); // Which of them overlap is not stored.
  }
  for (const job of jobs.filter(({ state }) => state === 'active')) resume(grid, job);
}

/** Brings jobs into memory, with which of their records are done. Parents must come before their children. */
export async function loadJobs(grid: Grid, stored: StoredJob[]): Promise<Job[]> {
  const tasks = await findTasks(grid.db, stored);
  const bySeq = new Map<number, Job>();
  for (const each of stored) {
    const job = liveJob(each, each.parent === null ? undefined : bySeq.get(each.parent), tasks.get(each.task ?? ''));
    bySeq.set(job.seq, job);
    register(grid, job);
    if (job.iteration) backlogOf(job).done.add({ first: 0, end: job.iteration.answered });
  }
  const maps = [...bySeq.values()].filter(({ kind }) => kind === 'map');
  for (const { job, first, count } of await listExtents(
    grid.db,
    'blocks',
    maps.map(({ seq }) => seq),
  )) {
    (bySeq.get(job)!.blockEnds ??= []).push(first + count);
  }
  const begun = maps.filter((job) => doneOf(job) > 0).map(({ seq }) => seq);
  for (const { job, first, count } of await listExtents(grid.db, 'pieces', begun)) {
    backlogOf(bySeq.get(job)!).finish({ first, end: first + count });
  }
  await loadChecks(
    grid,
    maps.filter(({ verification }) => verification !== null),
  );
  for (const job of maps) if (awaitsFeed(job)) clearInput(grid, job);
  return [...bySeq.values()];
}
