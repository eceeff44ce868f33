// Which agent may take which work.
import type { History } from './backlog.ts';
import type { Grid } from './grid.ts';
import type { Agent, Check, Form, Job } from './model.ts';

const formsKept = 256;

/** Speed depends on the records as well as the task, so each map is measured by itself. */
export function formKey(job: Job): string {
  return job.kind === 'map' ? job.id : job.task!;
}

export function formOf(agent: Agent, job: Job): Form {
  return agent.forms.getOrInsertComputed(formKey(job), () => {
    if (agent.forms.size >= formsKept) agent.forms.delete(agent.forms.keys().next().value!);
    return {
      msPerRecord: undefined,
      largestChunk: 0,
      checksDue: 1,
      checksAgainMs: 0,
      hasSucceeded: false,
      failuresInRow: 0,
      unstartable: undefined,
    };
  });
}

/** Why the coordinator gives an agent no work at all. */
export function holdOn(grid: Grid, agent: Agent): string | undefined {
  if (agent.standing === 'unapproved') return "waiting for the admin's approval";
  if (grid.paused) return 'the admin has paused the whole grid';
  if (agent.standing === 'paused') return 'paused by the admin';
  return agent.bench && `benched for a while, because ${agent.bench.cause}`;
}

/** It is working or ready. */
export function isAvailable(grid: Grid, agent: Agent): boolean {
  return (agent.connection?.capacity?.slots ?? 0) > 0 && holdOn(grid, agent) === undefined;
}

export type Misfit = 'pool' | 'network' | 'program' | 'memory' | 'wrong';

export function isInPoolOf({ pools }: Agent, { options }: Job): boolean {
  return options.pool === null || pools.includes(options.pool);
}

/** Why a job does not suit a connected agent, whether or not the agent is free. */
export function misfit(grid: Grid, agent: Agent, job: Job): Misfit | undefined {
  const { options, definition, verification } = job;
  const { onlyPools, capacity } = agent.connection!;
  if (!isInPoolOf(agent, job)) return 'pool';
  if (onlyPools.length > 0 && options.pool !== null && !onlyPools.includes(options.pool)) return 'pool';
  if (verification?.wrong.some(({ id }) => id === agent.id)) return 'wrong';
  if (!grid.surroundings.local) {
    if (options.network && !agent.rules.network) return 'network';
    if (definition!.kind === 'program' && capacity?.sandbox === 'basic') return 'program';
  }
  return capacity && options.memoryBytes > capacity.memoryBytes ? 'memory' : undefined;
}

/** The connected and approved agents that a job suits. */
export function suitableAgents(grid: Grid, job: Job): IteratorObject<Agent> {
  return grid.agents
    .values()
    .filter((agent) => agent.connection && agent.standing !== 'unapproved' && !misfit(grid, agent, job));
}

export function cannotStart(grid: Grid, agent: Agent, job: Job): Form['unstartable'] {
  const unstartable = agent.forms.get(formKey(job))?.unstartable;
  return unstartable && unstartable.untilMs > grid.nowMs ? unstartable : undefined;
}

export function canRun(grid: Grid, agent: Agent, job: Job): boolean {
  return isAvailable(grid, agent) && !misfit(grid, agent, job) && !cannotStart(grid, agent, job);
}

/** 1 once an agent has completed a record of this job, -1 where it has only failed, and 0 before either. */
function healthOf(agent: Agent, job: Job): number {
  const form = agent.forms.get(formKey(job));
  return form?.hasSucceeded ? 1 : form?.failuresInRow ? -1 : 0;
}

/** An agent that fails all that it touches must not use up records' retries, even while the good ones are in use. */
export function isDoubted(grid: Grid, agent: Agent, job: Job): boolean {
  const form = agent.forms.get(formKey(job));
  if (!form || form.failuresInRow < (form.hasSucceeded ? 100 : 3)) return false;
  return suitableAgents(grid, job).some((other) => {
    const rival = other.forms.get(formKey(job));
    if (other === agent || !rival?.hasSucceeded || rival.failuresInRow >= 100 || cannotStart(grid, other, job))
      return false;
    // One that has worked before has more likely met a run of bad records, so it waits only for a PC that is free.
    return form.hasSucceeded ? isAvailable(grid, other) : holdOn(grid, other) === undefined;
  });
}

/** A retry goes to an agent on which the record has not failed, and its last to the healthiest, where one is available. */
export function mayRetry(grid: Grid, agent: Agent, job: Job, { charges, failedOn }: History): boolean {
  if (failedOn.length === 0) return true;
  const last = charges >= job.options.retries;
  if (last && isDoubted(grid, agent, job)) return false;
  const rank = (each: Agent): number => {
    const failedHere = failedOn.includes(each.id);
    return (failedHere ? 0 : 3) + (failedHere || last ? healthOf(each, job) : 1);
  };
  // To wait for an agent that would not get the record, or cannot start it, would be to wait for ever.
  const isWorthWaitingFor = (other: Agent): boolean =>
    canRun(grid, other, job) && !other.forms.get(formKey(job))?.unstartable && !(last && isDoubted(grid, other, job));
  const own = rank(agent);
  return own === 4 || !grid.agents.values().some((other) => rank(other) > own && isWorthWaitingFor(other));
}

/** Functions such as Math.sin may differ in their last digit from one system or processor to another. */
export function platformOf(agent: Agent | undefined): string {
  return `${agent?.machine?.os} ${agent?.machine?.arch}`;
}

/** A check goes to an agent that has no vote in it yet, and of the same platform as the first where there is one. */
export function mayCheck(grid: Grid, agent: Agent, job: Job, { running, votes }: Check): boolean {
  const mayVote = ({ id, forms }: Agent): boolean =>
    votes.every((vote) => vote.agent !== id) && (forms.get(formKey(job))?.checksAgainMs ?? 0) <= grid.nowMs;
  if (running || !mayVote(agent)) return false;
  const platform = platformOf(grid.agents.get(votes[0]!.agent));
  return (
    platformOf(agent) === platform ||
    !suitableAgents(grid, job).some((other) => mayVote(other) && platformOf(other) === platform)
  );
}
