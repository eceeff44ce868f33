// The orders of users and admins that concern more than one room.
import { Refusal, type Body } from '@idlegrid/protocol';
import type { Steps } from '../common/batch.ts';
import { findJobBySeq, findJobs, type StoredJob } from '../store/jobs.ts';
import { surveyStoppedJobs } from '../store/reloading.ts';
import { deleteRoots } from '../store/retention.ts';
import type { Grid } from './grid.ts';
import { prepare } from './recovery.ts';

/** Notes that the order has taken effect, in the same commit. Whatever steps follow would also follow a restart. */
export type Done = () => void;

export async function requireJob({ batch, jobs }: Grid, id: string): Promise<StoredJob> {
  const [job] = await findJobs(batch.db, [id]);
  if (job && !jobs.drafts.has(job.seq)) return job;
  throw new Refusal(404, `There is no job ${id}. "idlegrid jobs" lists them.`);
}

export async function* controlJob(grid: Grid, id: string, order: Body<'controlJob'>, done: Done): Steps {
  const { lifecycle, unfinished, loading } = grid.jobs;
  if (order.action === 'retry') {
    const stopped = yield* surveyStoppedJobs(grid.batch.db, yield* requireEndedRoot(grid, id, 'retry'));
    // Another order may have come between the survey's steps.
    const root = await loading.reopenRoot(yield* requireEndedRoot(grid, id, 'retry'), stopped);
    done();
    return yield* prepare(grid, root);
  }

  const job = unfinished.get(id);
  if (!job || grid.jobs.drafts.has(job.seq)) {
    const { state } = await requireJob(grid, id);
    if (order.action === 'cancel' && state === 'cancelled') return;
    throw new Refusal(409, `Job ${id} has already ended: it is ${state}.`);
  }
  if (order.action === 'cancel') lifecycle.cancel(job);
  else if (order.action === 'prioritise') yield* lifecycle.setPriority(job, order.priority);
  else yield* lifecycle.setPaused(job, order.action === 'pause');
  done();
}

export async function* deleteJob(grid: Grid, id: string, done: Done): Steps {
  const { batch } = grid;
  const root = yield* requireEndedRoot(grid, id, 'delete');
  batch.write((db) => deleteRoots(db, [root], batch.now));
  done();
}

/** Waits until all the parts of the workflow have ended too. */
async function* requireEndedRoot(grid: Grid, id: string, verb: 'retry' | 'delete'): Steps<StoredJob> {
  for (; ; yield) {
    const job = await requireJob(grid, id);
    if (job.parent !== null) {
      const root = await findJobBySeq(grid.batch.db, job.root);
      const order = verb === 'retry' ? 'Retry' : 'Delete';
      throw new Refusal(409, `Job ${id} is a part of job ${root?.id ?? 'that is being deleted'}. ${order} that one.`);
    }
    if (job.endedAt === null) {
      throw new Refusal(
        409,
        `Job ${id} has not ended${verb === 'retry' ? ' yet, so there is nothing to retry.' : '. Cancel it first.'}`,
      );
    }
    if (!grid.jobs.lifecycle.isWindingUp(job.seq) && !grid.work.stopping.hasPartOf(job.seq)) return job;
  }
}

export function controlAgent({ fleet, work, blame }: Grid, name: string, order: Body<'controlAgent'>): void {
  const { membership } = fleet;
  const agent = fleet.named(name);
  switch (order.action) {
    case 'pools':
      return membership.setPools(agent, order.pools);
    case 'approve':
      return membership.approve(agent);
    case 'pause':
      return membership.setPaused(agent, true);
    case 'resume':
      membership.setPaused(agent, false);
      return blame.tracks.forgive(agent);
    case 'revoke':
      for (const lease of work.leases.loadOf(agent).leases.values()) work.leases.cancel(lease);
      work.leases.recount(agent);
      return membership.revoke(agent);
  }
}

export function approveAll({ fleet }: Grid): string[] {
  const waiting = fleet.agents
    .values()
    .filter(({ standing }) => standing === 'unapproved')
    .toArray();
  for (const agent of waiting) fleet.membership.approve(agent);
  return waiting.map(({ name }) => name);
}
