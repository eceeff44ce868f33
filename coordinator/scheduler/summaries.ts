// Jobs and agents as clients see them: the stored facts, with what only memory knows.
import { formatCount, formatDuration } from '@idlegrid/basics';
import { type AgentSummary, type JobDetail, type JobEvent, type JobState, type JobSummary } from '@idlegrid/protocol';
import { countChildren, doneOf, listChildren, type StoredJob } from '../store/jobs.ts';
import type { Grid } from './grid.ts';
import { liveLeasesOf, withAncestors, type Agent, type Job, type Lease } from './model.ts';
import { sizeOf } from './ranges.ts';
import { reasonFor } from './reasons.ts';
import { findResultMap } from './results.ts';
import { holdOn, isAvailable } from './standing.ts';
import { timeLeftMs } from './time-left.ts';

const descendantsShown = 200;
const childrenShown = 50;
const chunksShown = 1000;
const twinShownMs = 86_400_000;

function stateOf(job: StoredJob, running: boolean): JobState {
  if (job.endedAt === null && job.paused) return 'paused';
  if (job.state !== 'active') return job.state;
  return running ? 'running' : 'waiting';
}

/** Looks only a little way into a wide workflow, where the oldest children run first. */
function isRunning(job: Job): boolean {
  return liveLeasesOf(job).length > 0 || (job.children?.values().take(20).some(isRunning) ?? false);
}

export function eventOf(job: StoredJob, live: Job | undefined): JobEvent {
  const { done, total } = live?.progress ?? {
    done: Math.min(job.total, doneOf(job) + (live?.partial ?? 0)),
    total: job.total,
  };
  return {
    id: job.id,
    state: stateOf(job, live !== undefined && isRunning(live)),
    done,
    total,
    error: job.error ?? undefined,
  };
}

/** The live leases of each job and of the jobs inside it. */
function leasesByJob(grid: Grid): Map<string, Lease[]> {
  const leases = new Map<string, Lease[]>();
  for (const lease of grid.leases)
    for (const { id } of withAncestors(lease.job)) leases.getOrInsert(id, []).push(lease);
  return leases;
}

/** `parents` gives the ids of the jobs around these, by their seq. */
export function summariseJobs(grid: Grid, jobs: StoredJob[], parents = new Map<number, string>()): JobSummary[] {
  const leases = leasesByJob(grid);
  const nowMs = grid.surroundings.clock.elapsedMs();
  return jobs.map((job) => {
    const live = job.endedAt === null ? grid.jobs.get(job.id) : undefined;
    const held = (live && leases.get(job.id)) ?? [];
    const recordsPerSecond = held.length > 0 ? (live?.meter?.perSecond(nowMs) ?? 0) : 0;
    const reason = live && (held.length === 0 || live.definition) ? reasonFor(grid, live) : null;
    const { name, kind, results, skipped, rejected, options, submitter, createdAt, endedAt } = job;
    return {
      ...eventOf(job, live),
      name,
      kind,
      results,
      skipped,
      rejected,
      options,
      submitter,
      createdAt,
      endedAt,
      reason,
      recordsPerSecond,
      state: stateOf(job, held.length > 0),
      parent: parents.get(job.parent ?? 0) ?? null,
      totalIsFinal: job.openInputs === 0,
      agents: new Set(held.map(({ agent }) => agent)).size,
      remainingMs: live ? timeLeftMs(grid, live, held, recordsPerSecond) : null,
      verification: job.verification && {
        confirmed: job.verification.confirmed,
        wrongAgents: job.verification.wrong.map((agent) => agent.name),
        unrepeatable: job.verification.unrepeatable,
      },
    };
  });
}

export async function detailJob(grid: Grid, job: StoredJob, parent: StoredJob | undefined): Promise<JobDetail> {
  const jobs = [job];
  let omittedDescendants = 0;
  for (const each of jobs) {
    if (each.kind === 'map' || each.kind === 'call') continue;
    const room = Math.max(0, Math.min(childrenShown, descendantsShown - jobs.length));
    const children = await listChildren(grid.db, each.seq, 0, room);
    jobs.push(...children);
    if (children.length === room)
      omittedDescendants += await countChildren(grid.db, each.seq, children.at(-1)?.seq ?? 0);
  }
  const ids = new Map([...jobs, ...(parent ? [parent] : [])].map(({ seq, id }) => [seq, id]));
  const [summary, ...descendants] = summariseJobs(grid, jobs, ids);
  const chunks = (leasesByJob(grid).get(job.id) ?? []).slice(0, chunksShown).map((lease) => ({
    agent: lease.agent.name,
    first: lease.first,
    count: sizeOf(lease),
    since: lease.issuedAt,
    started: lease.startedMs !== undefined,
    attempt: 1 + (lease.job.backlog?.histories.get(lease.first)?.charges ?? 0),
  }));
  return {
    ...summary!,
    layout: job.input?.layout ?? null,
    resultMap: (await findResultMap(grid.db, job))?.id ?? null,
    chunks,
    descendants,
    omittedDescendants,
  };
}

export function summariseAgent(grid: Grid, agent: Agent): AgentSummary {
  const { name, pools, standing, machine, twin, connection } = agent;
  const capacity = connection?.capacity;
  const leases = liveLeasesOf(agent);
  const warnings = [
    twin &&
      grid.now - twin.at < twinShownMs &&
      `A clone of this PC, at ${twin.from}, presented the same credential. Enrol that PC anew.`,
    agent.bench &&
      `Benched for another ${formatDuration(Math.max(0, agent.bench.endsMs - grid.nowMs))}: ${agent.bench.cause}.`,
    capacity?.fault,
  ];
  return {
    name,
    pools,
    standing,
    machine,
    benched: agent.bench !== undefined,
    ...activityOf(grid, agent, leases),
    slots: isAvailable(grid, agent) ? capacity!.slots : 0,
    chunks: leases.length,
    recordsPerSecond: leases.length > 0 ? agent.meter.perSecond(grid.surroundings.clock.elapsedMs()) : 0,
    sandbox: capacity?.sandbox ?? null,
    warnings: warnings.filter((warning) => typeof warning === 'string'),
    lastSeenAt: connection ? grid.now : agent.lastSeenAt,
  };
}

function activityOf(grid: Grid, agent: Agent, leases: Lease[]): Pick<AgentSummary, 'state' | 'reason'> {
  if (!agent.connection) return { state: 'offline', reason: 'not connected to the coordinator' };
  if (!isAvailable(grid, agent))
    return { state: 'waiting', reason: holdOn(grid, agent) ?? agent.connection.capacity?.reason ?? 'starting up' };
  if (leases.length === 0) return { state: 'ready', reason: 'free, with no work to do' };
  const jobs = new Set(leases.map(({ job }) => job));
  return {
    state: 'working',
    reason: `working on ${jobs.size === 1 ? `job ${leases[0]!.job.id}` : `${formatCount(jobs.size)} jobs`}`,
  };
}
