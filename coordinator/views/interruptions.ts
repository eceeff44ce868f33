// What giving way has cost a job, and what is held, in words for its author and the admin.
import { countOf, formatDuration, formatSize } from '@idlegrid/basics';
import { longRecordMs, type AgentSummary, type JobDetail } from '@idlegrid/protocol';
import { nameAll } from '../blame/index.ts';
import { only, RangeSet, sizeOf } from '../common/ranges.ts';
import type { Agent } from '../fleet/index.ts';
import { recordsOf, type TaskJob } from '../jobs/index.ts';
import type { StoredJob } from '../store/jobs.ts';
import { restOf, type Lease, type Running } from '../work/index.ts';
import type { Grid } from '../writer/index.ts';

export function interruptionsOf(grid: Grid, job: StoredJob, { leases }: Running): JobDetail['interruptions'] {
  if (!job.interruptions) return null;
  const { count, held, givenUpMs } = job.interruptions;
  const heldNow =
    held > 0
      ? leases
          .values()
          .flatMap(({ hold }) => (hold ? [hold.workMs] : []))
          .toArray()
      : [];
  const lostMs = Math.max(
    0,
    heldNow.reduce((ms, workMs) => ms - workMs, job.interruptions.lostMs),
  );
  // Holding and checkpoints help only where a single interruption costs much.
  const isCostly = givenUpMs >= longRecordMs * Math.max(1, count - held);
  return { count, held, lostMs, remedy: isCostly ? remedyFor(grid, job, held) : null };
}

function remedyFor({ fleet }: Grid, { options: { pool, network } }: StoredJob, held: number): string {
  const own = 'Make the records shorter, or let a module save its state with context().checkpoint().';
  if (network) return `Records that use the network are never held. ${own}`;
  const someHold = fleet.agents
    .values()
    .some(({ rules, pools }) => rules.holdForMs > 0 && (pool === null || pools.includes(pool)));
  if (held === 0 && !someHold)
    return `${own} Or the admin can set hold_for in the policy, so that they are frozen instead.`;
  return `${own} Or the admin can raise the policy's hold_for or hold_memory, in every pool that runs it.`;
}

export function heldOn({ work }: Grid, agent: Agent): AgentSummary['held'] {
  const leases = work.leases.held.size > 0 ? work.leases.liveOn(agent).filter(({ hold }) => hold) : [];
  if (leases.length === 0) return null;
  const sum = (of: (lease: Lease) => number): number => leases.reduce((total, lease) => total + of(lease), 0);
  return { records: sum((lease) => sizeOf(restOf(lease))), memoryBytes: sum(({ hold }) => hold!.memoryBytes) };
}

export function describeHeld({ records, memoryBytes }: NonNullable<AgentSummary['held']>): string {
  return `holding ${countOf(records, 'record')} in ${formatSize(memoryBytes)}`;
}

/** For a job of which nothing runs, so that its live leases are all held. */
export function whatIsHeld({ work }: Grid, job: TaskJob): string | undefined {
  const leases = work.leases.liveOf(job).toArray();
  if (leases.length === 0) return undefined;
  const records = new RangeSet();
  for (const lease of leases) records.add(restOf(lease));
  const what = job.kind !== 'map' ? 'It is' : `${countOf(records.size, 'record')} ${records.size === 1 ? 'is' : 'are'}`;
  const where = nameAll([...new Set(leases.map(({ agent }) => agent))]);
  return `${what} held in the memory of ${where}, to go on there or to start again on a PC that has nothing to do.`;
}

/** Nothing unless the job's next record is too long for all of these PCs, which are free. */
export function whyTooLong({ work }: Grid, job: TaskJob, agents: Agent[]): string | undefined {
  const backlog = work.backlogs.find(job);
  const [single] = [...(backlog?.singles.values().take(1) ?? []), ...(backlog?.steppedBack.values().take(1) ?? [])];
  const index = backlog?.parts[0]?.first ?? backlog?.fresh.lowest?.first ?? single ?? recordsOf(job) - 1;
  if (agents.some((agent) => work.windows.partThatFits(job, agent, only(index)))) return undefined;
  const leastMs = agents.reduce((least, agent) => Math.min(least, work.windows.leastMs(job, agent, index)), Infinity);
  const { network, memoryBytes } = job.options;
  const remedy = network
    ? ''
    : ` It would start now with a hold_for that lasts until the next window, and a hold_memory of at least ${formatSize(memoryBytes)}.`;
  return `A record takes at least ${formatDuration(leastMs)}, and the window of each free PC closes sooner. It waits for one with more time left.${remedy}`;
}
