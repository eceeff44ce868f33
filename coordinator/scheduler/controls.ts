// What users and admins order.
import { formatCount } from '@idlegrid/basics';
import { limits, Refusal, type Body } from '@idlegrid/protocol';
import { deleteAgent } from '../store/agents.ts';
import { findJobBySeq, findJobs, listStoppedDescendants, type StoredJob } from '../store/jobs.ts';
import { deleteRoots } from '../store/retention.ts';
import { deletePiecesWithRejections, readPieces } from '../store/runs.ts';
import { writeSetting } from '../store/settings.ts';
import type { PieceRow } from '../store/tables.ts';
import { endBench } from './benching.ts';
import { dismiss } from './connections.ts';
import { sendSettings } from './enrolment.ts';
import type { Grid } from './grid.ts';
import { forget, revoke } from './leases.ts';
import { cancel, count, start } from './lifecycle.ts';
import { liveLeasesOf, withDescendants, type Agent, type Job } from './model.ts';
import { Piece } from './piece.ts';
import { backlogOf, review } from './queueing.ts';
import { only, RangeSet, sizeOf } from './ranges.ts';
import { loadJobs } from './recovery.ts';
import { misfit } from './standing.ts';

export async function requireJob(grid: Grid, id: string): Promise<StoredJob> {
  const [job] = await findJobs(grid.db, [id]);
  if (!job) throw new Refusal(404, `There is no job ${id}. "idlegrid jobs" lists them.`);
  return job;
}

/** These read ended jobs from the database, so they must run on committed state. */
export async function onJobControl(grid: Grid, id: string, order: Body<'controlJob'>): Promise<void> {
  const job = grid.jobs.get(id);
  if (!job) {
    const ended = await requireJob(grid, id);
    if (order.action === 'retry') return retry(grid, ended);
    if (order.action === 'cancel' && ended.state === 'cancelled') return;
    throw new Refusal(409, `Job ${id} has already ended: it is ${ended.state}.`);
  }
  if (order.action === 'retry') throw new Refusal(409, `Job ${id} has not ended yet, so there is nothing to retry.`);
  if (order.action === 'cancel') return cancel(grid, job);

  const reprioritised = new Map<Job['options'], Job['options']>();
  for (const each of withDescendants(job)) {
    grid.lanes.place(each, false);
    if (order.action === 'prioritise') {
      each.options = reprioritised.getOrInsert(each.options, { ...each.options, priority: order.priority });
    } else {
      each.paused = order.action === 'pause';
      if (each.paused) for (const lease of liveLeasesOf(each)) revoke(grid, lease, 'withdrawn');
    }
    grid.save(each);
    review(grid, each);
  }
  grid.batch.stirred = true;
}

export async function onDelete(grid: Grid, id: string): Promise<void> {
  const job = await requireRoot(grid, await requireJob(grid, id), 'Delete');
  if (job.endedAt === null) throw new Refusal(409, `Job ${id} has not ended. Cancel it first.`);
  grid.batch.changes.statements.push((db) => deleteRoots(db, [job], grid.now));
}

async function requireRoot(grid: Grid, job: StoredJob, verb: string): Promise<StoredJob> {
  if (job.parent === null) return job;
  const root = await findJobBySeq(grid.db, job.root);
  throw new Refusal(409, `Job ${job.id} is a part of job ${root?.id ?? 'that is being deleted'}. ${verb} that one.`);
}

/** Runs the rejected and unfinished records of a job again, and keeps every other outcome. */
async function retry(grid: Grid, ended: StoredJob): Promise<void> {
  const root = await requireRoot(grid, ended, 'Retry');
  const stopped = [root, ...(await listStoppedDescendants(grid.db, root.seq))];
  const refusal = whyNotRetry(grid, root, stopped);
  if (refusal) throw new Refusal(409, `Job ${root.id} cannot be retried: ${refusal}`);

  for (const job of stopped)
    Object.assign(job, { state: 'pending', paused: false, error: null, endedAt: null, expiresAt: null });
  const jobs = await loadJobs(grid, stopped);
  for (const job of jobs) {
    if (job.kind === 'map' && job.rejected > 0) await dropRejections(grid, job);
    grid.save(job);
  }
  start(grid, jobs[0]!);
}

function whyNotRetry(grid: Grid, root: StoredJob, stopped: StoredJob[]): string | undefined {
  if (root.options.retain === 'archive') return 'it is archived, without its input. Submit it again.';
  if (root.state === 'done' && root.rejected === 0) return 'it is done, and no record was rejected.';
  if (root.state === 'done' && root.kind !== 'map')
    return 'its later steps have used the results as they are. Submit it again.';
  if (stopped.some(({ input }) => input?.source.from === 'upload' && !input.whole)) {
    return 'only a part of its input arrived. Submit it again.';
  }
  if (root.key !== null && grid.jobsByKey.has(root.key))
    return `job ${grid.jobsByKey.get(root.key)!.id} now holds its key.`;
  if (grid.jobs.size + stopped.length > limits.unfinishedJobs) {
    return `the grid holds at most ${formatCount(limits.unfinishedJobs)} unfinished jobs.`;
  }
  return undefined;
}

async function dropRejections(grid: Grid, job: Job): Promise<void> {
  const backlog = backlogOf(job);
  const kept: PieceRow[] = [];
  for await (const row of readPieces(grid.db, job.seq, 0, 'with rejections')) {
    const piece = new Piece(row);
    const rejected = new RangeSet();
    for (const index of piece.failures.keys()) {
      for (const set of [rejected, backlog.fresh]) set.add(only(index));
      backlog.done.remove(only(index));
    }
    for (const run of rejected.gapsIn(piece))
      kept.push({
        ...row,
        first: run.first,
        count: sizeOf(run),
        skipped: piece.tally(run).skipped,
        rejected: 0,
        data: piece.packed(run),
      });
  }
  grid.batch.changes.statements.push((db) => deletePiecesWithRejections(db, job.seq));
  for (const row of kept) grid.batch.changes.pieces.push(row);
  count(grid, job, { rejected: -job.rejected });
}

export function onAgentControl(grid: Grid, name: string, order: Body<'controlAgent'>): void {
  const agent = grid.agentsByName.get(name);
  if (!agent) throw new Refusal(404, `There is no agent named ${name}. "idlegrid agents" lists them.`);
  if (order.action === 'revoke') return removeAgent(grid, agent);
  if (order.action === 'pools') {
    agent.pools = [...new Set(order.pools)];
  } else if (order.action === 'approve') {
    if (agent.standing === 'unapproved') agent.standing = 'active';
  } else if (agent.standing === 'unapproved') {
    throw new Refusal(409, `Agent ${name} is not approved yet. Approve or revoke it.`);
  } else {
    agent.standing = order.action === 'pause' ? 'paused' : 'active';
    if (order.action === 'resume') endBench(grid, agent);
    else agent.shrankMs = grid.nowMs;
  }
  grid.batch.changes.agents.add(agent);
  sendSettings(grid, agent);
  for (const lease of liveLeasesOf(agent)) {
    if (agent.standing === 'paused' || !agent.connection || misfit(grid, agent, lease.job) === 'pool')
      revoke(grid, lease, 'withdrawn');
  }
}

export function onApproveAll(grid: Grid): string[] {
  const names = [...grid.agents.values()].filter(({ standing }) => standing === 'unapproved').map(({ name }) => name);
  for (const name of names) onAgentControl(grid, name, { action: 'approve' });
  return names;
}

export function onPauseFleet(grid: Grid, paused: boolean): void {
  grid.paused = paused;
  grid.batch.changes.statements.push((db) => writeSetting(db, 'paused', String(paused)));
  for (const agent of grid.agents.values()) sendSettings(grid, agent);
  if (paused) for (const lease of grid.leases) revoke(grid, lease, 'withdrawn');
}

function removeAgent(grid: Grid, agent: Agent): void {
  for (const lease of agent.leases.values()) {
    grid.send(agent, { type: 'cancel', lease: lease.id });
    forget(grid, lease);
  }
  dismiss(grid, agent, 'The admin has revoked this agent.');
  grid.agents.delete(agent.id);
  grid.agentsByName.delete(agent.name);
  grid.agentsByCredential.delete(agent.credentialHash);
  grid.batch.changes.agents.delete(agent);
  grid.batch.changes.statements.push((db) => deleteAgent(db, agent.id));
}
