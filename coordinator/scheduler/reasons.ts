// Why a job is waiting, in words for its author.
import { formatCount, formatDuration, formatSize } from '@idlegrid/basics';
import type { Grid } from './grid.ts';
import { liveLeasesOf, type Agent, type Job } from './model.ts';
import { awaitsFeed } from './queueing.ts';
import { cannotStart, holdOn, isAvailable, isInPoolOf, misfit, type Misfit } from './standing.ts';

const yieldsWorthTelling = 3;

/** Null for a job that is running unhindered. */
export function reasonFor(grid: Grid, job: Job): string | null {
  if (job.paused) return `It is paused. "idlegrid resume ${job.id}" lets it go on.`;
  if (job.state === 'pending') return 'It waits for its turn in the workflow.';
  if (job.sleeping) return `It is delayed for another ${formatDuration(Math.max(0, job.notBefore - grid.now))}.`;
  if (job.children?.size && job.iteration?.phase !== 'stepping') {
    const active = job.children
      .values()
      .take(20)
      .filter(({ state }) => state === 'active');
    const reasons = [...active].map((child) => reasonFor(grid, child));
    return reasons.includes(null) ? null : (reasons[0] ?? null);
  }
  if (!job.definition) return null;
  return starvation(job) ?? (liveLeasesOf(job).length > 0 ? null : whyUnleased(grid, job));
}

function starvation(job: Job): string | undefined {
  const starved = job.backlog?.histories.entries().find(([, { yields }]) => yields >= yieldsWorthTelling);
  if (!starved) return undefined;
  const [index, { yields }] = starved;
  const what = job.kind === 'map' ? `Record ${formatCount(index + 1)}` : 'It';
  return `${what} has had to give way ${yields} times and start again. Let the task save its state with context().checkpoint().`;
}

function whyUnleased(grid: Grid, job: Job): string {
  if (awaitsFeed(job)) return 'The coordinator is reading its input.';
  if (!job.lane && job.backlog?.resting.size) return 'It waits for the delay before a retry.';
  if (!job.lane && job.openInputs > 0) return 'It waits for more of its input.';

  const check = job.backlog?.hasQueued ? undefined : job.checks?.values().next().value;
  if (check) {
    const why =
      check.votes.length === 1
        ? 'A sample of its results waits for a second PC'
        : 'Two PCs disagree on a result, and it waits for a third';
    return `${why} to check it, as --verify asks.`;
  }
  if (grid.agents.size === 0)
    return 'No PC has joined the grid yet. "idlegrid token create --role agent" makes a link for one.';
  const { pool } = job.options;
  const members = [...grid.agents.values()].filter((agent) => isInPoolOf(agent, job));
  if (members.length === 0) return `No agent is in the pool "${pool}". "idlegrid agent NAME pools" puts one there.`;
  const online = members.filter(({ connection }) => connection?.capacity);
  if (online.length === 0) return `No agent${pool === null ? '' : ` of the pool "${pool}"`} is online.`;
  const suitable = online.filter((agent) => !misfit(grid, agent, job));
  if (suitable.length === 0) return whyNoneFits(grid, job, online);

  const able = suitable.filter((agent) => !cannotStart(grid, agent, job));
  const failed = suitable.find((agent) => cannotStart(grid, agent, job));
  const trouble = failed ? `The task could not start on ${failed.name}; "idlegrid logs ${job.id}" says why. ` : '';
  if (able.length === 0) return `${trouble}It will be tried again.`;
  if (!able.some((agent) => isAvailable(grid, agent))) return `${trouble}No PC is free: ${tally(grid, able)}.`;
  const onlyRetries = job.backlog !== undefined && job.backlog.singles.size > 0;
  return (
    trouble + (onlyRetries ? 'Records that failed on one PC wait for another.' : 'The agents are busy with other jobs.')
  );
}

function whyNoneFits(grid: Grid, job: Job, online: Agent[]): string {
  const byMisfit = Map.groupBy(online, (agent): Misfit => misfit(grid, agent, job)!);
  const tooSmall = byMisfit.get('memory');
  if (tooSmall) {
    const most = tooSmall.reduce((bytes, { connection }) => Math.max(bytes, connection!.capacity!.memoryBytes), 0);
    return `It fits no agent: it needs ${formatSize(job.options.memoryBytes)} of memory, and the most that one can spare is ${formatSize(most)}. Lower --memory, or the policy's keep_free_memory.`;
  }
  if (byMisfit.has('wrong')) return 'The agents that are online were found to give wrong results for it.';
  if (byMisfit.has('network'))
    return 'It needs the network, which no pool allows. The admin can set network = true in the policy.';
  if (byMisfit.has('program')) return 'It runs a program, and the agents have only the basic sandbox, which runs none.';
  return 'Every agent that is online takes only the jobs of other pools.';
}

function tally(grid: Grid, agents: Agent[]): string {
  const byReason = Map.groupBy(agents, (agent) => holdOn(grid, agent) ?? agent.connection!.capacity!.reason);
  const commonest = [...byReason].sort(([, a], [, b]) => b.length - a.length).slice(0, 3);
  return commonest.map(([reason, { length }]) => `${reason} (${formatCount(length)})`).join('; ');
}
