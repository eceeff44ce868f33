// What happens to the unreported rest of a chunk. Here bad records are told from bad luck and from bad PCs.
import type { Release, TaskError } from '@idlegrid/protocol';
import { noteFailure } from './benching.ts';
import type { Grid } from './grid.ts';
import { forget } from './leases.ts';
import { fail } from './lifecycle.ts';
import { appendLog } from './logging.ts';
import { restOf, type Agent, type Job, type Lease } from './model.ts';
import { isLastFailure, reject } from './outcomes.ts';
import { amendHistory, backlogOf, review } from './queueing.ts';
import { only, sizeOf } from './ranges.ts';
import { cannotStart, formKey, formOf, holdOn, isInPoolOf, misfit } from './standing.ts';
import { abstain } from './verifying.ts';

/** A yield that costs a record more than this is worth telling its author about. */
const costlyYieldMs = 1000;
const agentsThatMustAgree = 3;
const tryAgainAfterMs = 30_000;
const awaitedMs = 300_000;

export function onRelease(grid: Grid, agent: Agent, id: string, release: Release): void {
  const lease = agent.leases.get(id);
  if (!lease) return;
  if (release.cause === 'broken') return fail(grid, lease.job, release.error);
  if (lease.check && release.cause === 'crashed') return abstain(grid, lease);
  const { job, next } = lease;
  const counts = lease.state === 'live' && !backlogOf(job).done.covers(only(next));
  if (counts && release.cause === 'crashed') return onCrash(grid, lease, release.error, release.alone);
  if (counts && release.cause === 'yielded' && release.lostMs > costlyYieldMs && job.definition!.kind === 'module') {
    amendHistory(grid, job, next, (history) => history.yields++);
  }
  const wasLive = lease.state === 'live';
  forget(grid, lease);
  if (wasLive && lease.careful && !backlogOf(job).histories.get(next)?.crashed)
    narrow(grid, lease, sizeOf(restOf(lease)));
  if (wasLive && release.cause === 'unstartable') onUnstartable(grid, agent, job, release.error);
}

function onCrash(grid: Grid, lease: Lease, error: TaskError, alone: boolean): void {
  const { job, agent, next } = lease;
  if (alone && sizeOf(lease) === 1) {
    amendHistory(grid, job, next, (history) => (history.crashed = true));
    const last = isLastFailure(grid, agent, job, next, error);
    forget(grid, lease);
    if (last) reject(grid, agent, job, next, error);
    return;
  }
  noteFailure(agent, job);
  forget(grid, lease);
  // A careful runner reports each record at once, so its first unreported one is the likely cause.
  // Halving would find it too, but would wait out a hang's timeout a dozen times.
  if (lease.careful && job.definition!.kind === 'module' && job.options.concurrency === 1)
    return narrow(grid, lease, 1);
  const half = Math.ceil(sizeOf(restOf(lease)) / 2);
  narrow(grid, lease, half);
  narrow(grid, { ...lease, next: next + half }, lease.end - next - half);
}

/** Makes the first records of a lease's rest a chunk of their own, to be run with care. */
function narrow(grid: Grid, { job, next }: Lease, records: number): void {
  const backlog = backlogOf(job);
  if (records === 1 && backlog.singles.delete(next)) backlog.suspects.push(only(next));
  else backlog.suspect({ first: next, end: next + records });
  review(grid, job);
}

/** It is the PC's fault until several agents, or all there are, agree that the task cannot start. */
function onUnstartable(grid: Grid, agent: Agent, job: Job, error: TaskError): void {
  if (!cannotStart(grid, agent, job))
    appendLog(grid, job, agent, `The task could not start: ${error.stack ?? error.message}\n`);
  formOf(agent, job).unstartable = { error, untilMs: grid.nowMs + tryAgainAfterMs };

  const key = formKey(job);
  const others = [...grid.agents.values()].filter((other) => other !== agent && hasSay(grid, other, job));
  const agreeing = others.filter((other) => other.forms.get(key)?.unstartable);
  const dissenting = others.filter((other) => !other.forms.get(key)?.unstartable);
  const startsElsewhere = dissenting.some((other) => other.forms.get(key)?.hasSucceeded);
  const agreed = dissenting.length === 0 || (agreeing.length + 1 >= agentsThatMustAgree && !startsElsewhere);
  // Where it has run before, the task is sound, and this PC is tried again later.
  if (!agreed || [agent, ...agreeing].some((each) => each.forms.get(key)!.hasSucceeded)) return;

  const alike = [...grid.lanes.inOrder()].flatMap((lane) =>
    formKey(lane.sample) === key && job.kind !== 'map' ? lane.jobs() : [],
  );
  for (const each of [job, ...alike])
    fail(grid, each, { ...error, message: `The task could not start: ${error.message}`.slice(0, 4000) });
  for (const each of [agent, ...agreeing]) each.forms.delete(key);
}

/** An agent that has only just become unable counts, or one bad PC would be all there are after any blip. */
function hasSay(grid: Grid, agent: Agent, job: Job): boolean {
  if (agent.standing === 'unapproved' || !isInPoolOf(agent, job)) return false;
  const hindrance = agent.connection && !holdOn(grid, agent) ? misfit(grid, agent, job) : 'away';
  return !hindrance || ((hindrance === 'away' || hindrance === 'memory') && grid.nowMs - agent.shrankMs < awaitedMs);
}
