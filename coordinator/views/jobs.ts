// Jobs as clients see them: the stored facts, with what only memory knows.
import type { JobDetail, JobEvent, JobState, JobSummary } from '@idlegrid/protocol';
import { sizeOf } from '../common/ranges.ts';
import type { Agent } from '../fleet/index.ts';
import { findResultMap, hasChildren, hasTask, type Job } from '../jobs/index.ts';
import { countChildren, doneOf, findJobBySeq, listChildren, listRoots, type StoredJob } from '../store/jobs.ts';
import type { Lease } from '../work/index.ts';
import type { Grid } from '../writer/index.ts';
import { reasonFor, type Reader } from './reasons.ts';
import { timeLeftMs } from './time-left.ts';

const descendantsShown = 200;
const childrenShown = 50;
const chunksShown = 1000;

/** `live` is the job in memory, where it is unfinished or has only just ended. */
export function eventOf(grid: Grid, job: Readonly<StoredJob>, live: Job | undefined): JobEvent {
  const counted = { done: Math.min(job.total, doneOf(job) + (live?.partlyDone ?? 0)), total: job.total };
  const { done, total } = (live?.kind === 'call' && live.progress) || counted;
  const state = stateOf(job, job.endedAt === null && live !== undefined && isRunning(grid, live));
  return { id: job.id, state, done, total, error: job.error ?? undefined };
}

/** Roots, newest first. */
export async function listJobs(grid: Grid, reader: Reader, beforeSeq: number, limit: number): Promise<JobSummary[]> {
  const { submissions } = grid.jobs;
  const { draft } = submissions;
  const roots = (await listRoots(grid.batch.db, beforeSeq, limit)).filter(({ seq }) => !submissions.isDraft(seq));
  if (draft && roots.length < limit) {
    const older = Math.min(draft.firstSeq, roots.at(-1)?.seq ?? beforeSeq);
    roots.push(...(await listRoots(grid.batch.db, older, limit - roots.length)));
  }
  const leases = leasesOf(grid, roots);
  return roots.map((job) => summarise(grid, reader, job, leases.get(job.id)!, null));
}

export async function detailJob(grid: Grid, reader: Reader, job: StoredJob): Promise<JobDetail> {
  const { db } = grid.batch;
  const jobs = [job];
  let omittedDescendants = 0;
  for (const each of jobs) {
    if (each.kind === 'map' || each.kind === 'call') continue;
    const room = Math.max(0, Math.min(childrenShown, descendantsShown - jobs.length));
    const children = await listChildren(db, each.seq, 0, room);
    jobs.push(...children);
    if (children.length === room) omittedDescendants += await countChildren(db, each.seq, children.at(-1)?.seq ?? 0);
  }
  const parent = job.parent === null ? undefined : await findJobBySeq(db, job.parent);
  const resultMap = (await findResultMap(db, job))?.id ?? null;

  const ids = new Map([...jobs, ...(parent ? [parent] : [])].map(({ seq, id }) => [seq, id]));
  const leases = leasesOf(grid, jobs);
  const [summary, ...descendants] = jobs.map((each) =>
    summarise(grid, reader, each, leases.get(each.id)!, ids.get(each.parent ?? 0) ?? null),
  );
  const chunks = leases
    .get(job.id)!
    .slice(0, chunksShown)
    .map((lease) => ({
      agent: lease.agent.name,
      first: lease.first,
      count: sizeOf({ first: lease.first, end: lease.keptEnd }),
      since: lease.issuedAt,
      started: lease.startedMs !== undefined,
      attempt: 1 + (grid.work.backlogs.historyOf(lease.job, lease.first)?.charges ?? 0),
    }));
  const layout = job.kind === 'map' && reader.seesData ? job.input.layout : null;
  const output = job.kind === 'map' && reader.seesData ? (job.input.output ?? null) : null;
  return { ...summary!, layout, output, resultMap, chunks, descendants, omittedDescendants };
}

function summarise(grid: Grid, reader: Reader, job: StoredJob, leases: Lease[], parent: string | null): JobSummary {
  const live = job.endedAt === null ? grid.jobs.unfinished.get(job.id) : undefined;
  const parts = partsOfAgents(leases);
  const meter = leases.length > 0 && live?.kind !== 'call' ? live?.meter : undefined;
  const recordsPerSecond = meter?.perSecond(grid.batch.surroundings.clock.elapsedMs()) ?? 0;
  const { name, kind, results, skipped, rejected, options, submitter, createdAt, endedAt } = job;
  const event = eventOf(grid, job, live);
  const verification = job.kind === 'map' ? job.verification : null;
  return {
    ...event,
    error: reader.seesData ? event.error : undefined,
    state: stateOf(job, leases.length > 0),
    name,
    kind,
    parent,
    results,
    skipped,
    rejected,
    options,
    submitter,
    createdAt,
    endedAt,
    reason: live && (leases.length === 0 || hasTask(live)) ? reasonFor(grid, live, reader) : null,
    recordsPerSecond,
    totalIsFinal: job.openInputs === 0,
    agents: parts.size,
    remainingMs: live ? timeLeftMs(grid, live, { leases, parts, recordsPerSecond }) : null,
    verification: verification && {
      confirmed: verification.confirmed,
      wrongAgents: verification.wrong.map((agent) => agent.name),
      unrepeatable: verification.unrepeatable,
    },
  };
}

function partsOfAgents(leases: Lease[]): Map<Agent, number> {
  const parts = new Map<Agent, number>();
  for (const { agent, agentPart } of leases) parts.set(agent, (parts.get(agent) ?? 0) + agentPart);
  return parts;
}

function stateOf(job: Readonly<StoredJob>, isLeased: boolean): JobState {
  if (job.endedAt === null && job.paused) return 'paused';
  if (job.state !== 'active') return job.state;
  return isLeased ? 'running' : 'waiting';
}

/** Looks only a little way into a wide workflow, where the oldest children run first. */
function isRunning(grid: Grid, job: Job): boolean {
  if (hasTask(job) && grid.work.leases.liveOf(job).some(() => true)) return true;
  return (
    hasChildren(job) &&
    job.children
      .values()
      .take(20)
      .some((child) => isRunning(grid, child))
  );
}

/** The live leases of each of these jobs and of the jobs inside it, by its id. */
function leasesOf({ work }: Grid, jobs: StoredJob[]): Map<string, Lease[]> {
  const leases = new Map<string, Lease[]>(jobs.map(({ id }) => [id, []]));
  if (jobs.every(({ endedAt }) => endedAt !== null)) return leases;
  for (const lease of work.leases.live) {
    for (let job: Job | undefined = lease.job; job; job = job.up) leases.get(job.id)?.push(lease);
  }
  return leases;
}
