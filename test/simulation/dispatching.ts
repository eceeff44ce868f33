// What must be true after every dispatch. It looks at the jobs themselves, and not at the queues that dispatch uses.
import { longRecordMs } from '@idlegrid/protocol';
import { isConvicted } from '../../coordinator/blame/index.ts';
import { isAvailable, slotsOf, type Agent } from '../../coordinator/fleet/index.ts';
import { hasTask, isRunnable, recordsOf, type TaskJob } from '../../coordinator/jobs/index.ts';
import { doneOf } from '../../coordinator/store/jobs.ts';
import { blockedPartOf, coresIn, fits, needsOf, offerOf, type Lease } from '../../coordinator/work/index.ts';
import type { Grid } from '../../coordinator/writer/index.ts';

/** What is wrong with how work stands shared out at a commit. */
export function* judgeDispatch(grid: Grid): Generator<string> {
  const { jobs, fleet, work } = grid;
  for (const lease of work.leases.live)
    if (wasJustChosen(grid, lease) && !isRunnable(lease.job)) yield `Job ${lease.job.id} was leased, and may not run.`;
  // The consequences of a large order are still being worked through.
  if (grid.isBehind) return;
  const waiting = [...jobs.unfinished.values()].filter(hasTask).filter((job) => hasPlainWork(grid, job));
  for (const agent of fleet.agents.values().filter(isAvailable)) {
    const load = work.leases.loadOf(agent);
    const isUnlimited = fleet.transfer.bytesPerSecond(agent) === Infinity;
    const chosen = work.leases.liveOn(agent).filter((lease) => wasJustChosen(grid, lease));
    for (const job of waiting.filter((each) => mayTake(grid, agent, each))) {
      // The cores that a wide chunk cannot use yet are free for a narrow one.
      const busy = load.busy - (job.options.cores === 1 ? blockedPartOf(load) : 0);
      // Where teams compete, a chunk that is too wide for the free cores need not wait in reserve.
      const isTooWide = work.queues.busyTeams > 1 && job.options.cores > coresIn(1 - load.filled, slotsOf(agent));
      if (busy < 0.999 && isUnlimited && !isTooWide) yield `${agent.name} has a free slot, while job ${job.id} waits.`;
      const lesser = chosen.find(
        ({ job: { team, options } }) =>
          team === job.team && options.priority < job.options.priority && options.cores >= job.options.cores,
      );
      if (lesser) yield `${agent.name} was given job ${lesser.job.id}, while the more urgent ${job.id} waits.`;
    }
  }
}

/** It has records that nothing has befallen, which need no particular PC. */
function hasPlainWork({ jobs, work }: Grid, job: TaskJob): boolean {
  if (!isRunnable(job) || jobs.teams.isFull(job.team)) return false;
  const backlog = work.backlogs.find(job);
  if (backlog) return backlog.fresh.size + backlog.parts.length > 0;
  return job.kind === 'iterator' ? job.iteration.phase === 'stepping' : recordsOf(job) > doneOf(job);
}

/** A PC that could not start the task tries again at a tick, which need not be this batch. */
function mayTake({ blame, work }: Grid, agent: Agent, job: TaskJob): boolean {
  // A long record may wait for the next window, which scenarios check.
  if (agent.rules.windows.length > 0 && work.speeds.leastMsPerRecord(job, agent) >= longRecordMs) return false;
  if (isConvicted(agent, job) || blame.tracks.isFailing(job, agent) || blame.tracks.find(job, agent)?.cannotStart)
    return false;
  return fits(needsOf(job), offerOf(agent)).ok;
}

/** A second copy is not chosen from the queues. */
function wasJustChosen({ work }: Grid, lease: Lease): boolean {
  return work.leases.issued.has(lease.id) && !work.backlogs.of(lease.job).contested?.has(lease);
}
