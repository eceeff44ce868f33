// The life of a lease. Everything that adds one, or changes its state, comes through here.
import { createHash } from 'node:crypto';
import type { Grid } from './grid.ts';
import { restOf, type Agent, type Chunk, type Job, type Lease } from './model.ts';
import { backlogOf, requeue, review } from './queueing.ts';
import { sizeOf, type Range } from './ranges.ts';
import { formOf } from './standing.ts';
import { chargeTransfer } from './transfer.ts';

/** A slot should hold this much work, however small the chunks, to cover the round trip for more. */
const worthHoldingMs = 40;
const leastBulk = 1 / 512;

/** The part of an agent that a chunk takes up while it runs. */
export function weightOf(agent: Agent, job: Job, records: number): number {
  const { slots = 1, memoryBytes = Infinity } = agent.connection?.capacity ?? {};
  const { concurrency } = job.options;
  const runners = Math.max(1, Math.min(slots, Math.floor(memoryBytes / job.options.memoryBytes)));
  return Math.min(records, concurrency) / concurrency / runners;
}

export function bytesPerRecord(job: Job): number {
  return job.inputBytes / (job.kind === 'map' ? job.total : 1);
}

export function newLease(grid: Grid, agent: Agent, job: Job, range: Range, careful: boolean): Lease {
  const records = sizeOf(range);
  const { msPerRecord } = formOf(agent, job);
  const expectedMs = msPerRecord === undefined ? undefined : msPerRecord * records;
  // What a call takes from the job before it may be large, and is not known until it is sent.
  const bytes = job.previous === null || job.kind === 'map' ? bytesPerRecord(job) * records : 2 ** 18;
  const bulk = Math.min(1, Math.max(leastBulk, (expectedMs ?? Infinity) / worthHoldingMs, bytes / 2 ** 20));
  return {
    id: grid.surroundings.newId(),
    job,
    agent,
    first: range.first,
    end: range.end,
    next: range.first,
    state: 'live',
    careful,
    check: undefined,
    issuedAt: grid.now,
    issuedMs: grid.nowMs,
    startedMs: undefined,
    expectedMs,
    weight: weightOf(agent, job, records),
    bulk,
    recalled: false,
  };
}

export function issue(grid: Grid, agent: Agent, { job, range, careful, check }: Chunk): Lease {
  const lease = newLease(grid, agent, job, range, careful);
  lease.check = check;
  if (check) check.running = createHash('sha256');
  attach(grid, lease);
  // Most quick calls end before the next tick, which saves the rest. After a crash, one that was not saved runs again.
  if (job.kind === 'call' && lease.bulk < 1 && !job.options.network) grid.unsaved.add(lease);
  else saveLease(grid, lease);
  chargeTransfer(grid, agent, bytesPerRecord(job) * sizeOf(range));
  grid.send(agent, { type: 'issue', lease });
  return lease;
}

export function contest(lease: Lease): void {
  (lease.job.contested ??= new Set()).add(lease);
}

/** Makes a lease known. A live one takes its records out of the queue. */
export function attach(grid: Grid, lease: Lease): void {
  const { job, agent } = lease;
  (job.leases ??= new Set()).add(lease);
  agent.leases.set(lease.id, lease);
  if (lease.state !== 'live') return;
  grid.leases.add(lease);
  if (lease.startedMs === undefined) grid.unstarted.add(lease);
  weigh(grid, lease, 1);
  if (!lease.check) backlogOf(job).take(restOf(lease));
  grid.lanes.place(job, false); // It may come back, as a job that has begun.
  review(grid, job);
}

export function markStarted(grid: Grid, lease: Lease): void {
  lease.startedMs ??= grid.nowMs;
  grid.unstarted.delete(lease);
}

export function saveLease(grid: Grid, lease: Lease): void {
  if (lease.check) return;
  grid.unsaved.delete(lease);
  const { id, job, agent, first, next, state, issuedAt } = lease;
  const careful = lease.careful ? 1 : 0;
  grid.batch.changes.leases.set(id, {
    id,
    job: job.seq,
    agent: agent.id,
    first,
    count: sizeOf(lease),
    next,
    state,
    careful,
    issuedAt,
  });
}

/** Takes a live lease's records back. The lease stays known, because its agent may still deliver outcomes. */
export function revoke(grid: Grid, lease: Lease, state: 'lost' | 'withdrawn'): void {
  if (state === 'withdrawn') grid.send(lease.agent, { type: 'cancel', lease: lease.id });
  if (lease.check) return forget(grid, lease);
  const wasLive = lease.state === 'live';
  lease.state = state;
  saveLease(grid, lease);
  if (wasLive) letGo(grid, lease);
}

/** Ends a lease for good. If it was live, what it did not report is queued again. */
export function forget(grid: Grid, lease: Lease): void {
  lease.job.leases!.delete(lease);
  lease.agent.leases.delete(lease.id);
  if (!grid.unsaved.delete(lease)) grid.batch.changes.leases.set(lease.id, null);
  if (lease.state !== 'live') return;
  lease.state = 'withdrawn';
  letGo(grid, lease);
}

function letGo(grid: Grid, lease: Lease): void {
  grid.leases.delete(lease);
  grid.unstarted.delete(lease);
  lease.job.contested?.delete(lease);
  weigh(grid, lease, -1);
  grid.batch.freed.add(lease.agent);
  if (lease.check) {
    lease.check.running = undefined;
    review(grid, lease.job);
  } else if (lease.next < lease.end && lease.job.state === 'active') {
    requeue(grid, lease.job, restOf(lease));
  }
}

function weigh(grid: Grid, { agent, job, weight, bulk }: Lease, sign: 1 | -1): void {
  agent.weight += sign * weight;
  agent.load += sign * weight * bulk;
  grid.lanes.hold(job, sign * bulk);
}

/** Call when an agent's slots or memory have changed. */
export function reweigh(grid: Grid, agent: Agent): void {
  [agent.weight, agent.load] = [0, 0];
  for (const lease of agent.leases.values()) {
    if (lease.state !== 'live') continue;
    lease.weight = weightOf(agent, lease.job, sizeOf(lease));
    agent.weight += lease.weight;
    agent.load += lease.weight * lease.bulk;
  }
  grid.batch.freed.add(agent);
}
