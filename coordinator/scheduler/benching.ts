// An agent that fails what others complete is benched, then tried again later.
import { sendSettings } from './enrolment.ts';
import type { Grid } from './grid.ts';
import { revoke } from './leases.ts';
import { liveLeasesOf, type Agent, type Job } from './model.ts';
import { formKey, formOf } from './standing.ts';

const strikesAllowed = 3;
const firstBenchMs = 60_000;
const longestBenchMs = 3_600_000;

export function noteFailure(agent: Agent, job: Job): void {
  formOf(agent, job).failuresInRow++;
}

export function noteSuccess(grid: Grid, agent: Agent, job: Job, failedOn: string[]): void {
  Object.assign(formOf(agent, job), { hasSucceeded: true, failuresInRow: 0, unstartable: undefined });
  agent.strikes = agent.benchings = 0;
  for (const id of new Set(failedOn)) {
    const other = grid.agents.get(id);
    const form = other?.forms.get(formKey(job));
    // A task that fails now and then on every PC says nothing about this one.
    if (form && other !== agent && (!form.hasSucceeded || form.failuresInRow >= 16)) strike(grid, other!);
  }
}

export function strike(grid: Grid, agent: Agent): void {
  if (agent.bench || ++agent.strikes < strikesAllowed) return;
  bench(
    grid,
    agent,
    Math.min(longestBenchMs, firstBenchMs * 2 ** agent.benchings++),
    'it failed records that other PCs completed',
  );
}

export function bench(grid: Grid, agent: Agent, ms: number, cause: string): void {
  agent.shrankMs = grid.nowMs;
  agent.bench = { endsMs: grid.nowMs + ms, cause };
  grid.surroundings.log.warn({ agent: agent.name }, `agent benched: ${cause}`);
  for (const lease of liveLeasesOf(agent)) revoke(grid, lease, 'withdrawn');
  sendSettings(grid, agent);
}

export function endBench(grid: Grid, agent: Agent): void {
  agent.bench = undefined;
  agent.strikes = 0;
  for (const form of agent.forms.values()) form.failuresInRow = 0;
  sendSettings(grid, agent);
}
