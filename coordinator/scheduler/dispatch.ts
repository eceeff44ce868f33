// Hands out work, at the end of each batch.
import { limits } from '@idlegrid/protocol';
import { nextChunk } from './cutting.ts';
import type { Grid } from './grid.ts';
import { contest, issue, weightOf } from './leases.ts';
import { restOf, type Agent, type Chunk, type Job, type Lease } from './model.ts';
import { backlogOf } from './queueing.ts';
import { overlap, sizeOf } from './ranges.ts';
import { canRun, formKey, isAvailable, mayRetry, misfit } from './standing.ts';
import { transferWaitMs } from './transfer.ts';

/** Sums of weights are not exact. */
const slack = 1e-6;
/** How many leases or agents one search looks at, so that a batch stays short in a large grid. */
const searchLength = 200;
/** A small chunk is left to its agent for this long before it is moved, and no chunk is late any sooner than `lateMs`. */
const patienceMs = 250;
const lateMs = 2000;
/** An agent may need this long to fetch a task's files. */
const startUpMs = 60_000;

export function dispatch(grid: Grid): void {
  const { stirred, freed } = grid.batch;
  const agents = [...(stirred ? grid.agents.values() : freed)].filter((agent) => agent.connection?.capacity);
  const takers = agents.filter((agent) => isAvailable(grid, agent));
  // Every free slot is filled before any agent gets a chunk to hold in reserve.
  fill(grid, takers, 1);
  fill(grid, takers, 2);
  for (const agent of takers.values().filter(hasFreeSlot).take(searchLength)) recallFor(grid, agent);
  for (const agent of agents) tellDemand(grid, agent);
}

const hasFreeSlot = (agent: Agent): boolean => agent.weight < 1 - slack;

function fill(grid: Grid, agents: Agent[], fullLoad: number): void {
  const offer = (agent: Agent): boolean => {
    if (agent.load >= fullLoad - slack || agent.leases.size >= limits.leasesPerAgent) return false;
    const chunk = transferWaitMs(grid, agent, grid.nowMs) > 0 ? undefined : bestChunk(grid, agent);
    if (chunk) issue(grid, agent, chunk);
    return chunk !== undefined;
  };
  if (grid.lanes.isEmpty) return;
  // Under a fleet-wide rate, those who have waited longest go first.
  let round = agents.toSorted((a, b) => a.weight - b.weight || a.transferReadyMs - b.transferReadyMs);
  while (round.length > 0) round = round.filter(offer);
}

function bestChunk(grid: Grid, agent: Agent): Chunk | undefined {
  if (!isAvailable(grid, agent) || !hasQueuedFor(grid, agent)) return undefined;
  for (const lane of grid.lanes.inOrder()) {
    const chunk = canRun(grid, agent, lane.sample) ? lane.find((job) => nextChunk(grid, agent, job)) : undefined;
    if (chunk) return chunk;
  }
  return undefined;
}

/** Asks back chunks that stand in line on busy agents while this one has nothing to do. */
function recallFor(grid: Grid, agent: Agent): void {
  if (transferWaitMs(grid, agent, grid.nowMs) > 0) return;
  let room = 1 - agent.weight;
  for (const lease of grid.unstarted.values().take(searchLength)) {
    if (room < slack) return;
    const standsInLine =
      lease.agent.weight > 1 + slack && (lease.bulk === 1 || grid.nowMs - lease.issuedMs > patienceMs);
    if (lease.recalled || lease.agent === agent || !standsInLine || !isMovable(grid, lease, agent)) continue;
    recall(grid, lease);
    room -= weightOf(agent, lease.job, sizeOf(lease));
  }
}

/** A retry or a check was given to its agent for a reason. */
function isMovable(grid: Grid, lease: Lease, to: Agent): boolean {
  const history = backlogOf(lease.job).histories.get(lease.first);
  const failing = (to.forms.get(formKey(lease.job))?.failuresInRow ?? 0) > 0;
  if (lease.check || failing || !canRun(grid, to, lease.job)) return false;
  return !history || (!history.failedOn.includes(to.id) && mayRetry(grid, to, lease.job, history));
}

function recall(grid: Grid, lease: Lease): void {
  lease.recalled = true;
  grid.unstarted.delete(lease);
  grid.send(lease.agent, { type: 'recall', lease: lease.id });
}

/** Makes room in agents' reserves for work of a higher priority. */
export function recallOutranked(grid: Grid): void {
  const highest = grid.lanes.inOrder().next().value?.sample.options.priority ?? -Infinity;
  const best = new Map<Agent, number>();
  for (const lease of grid.unstarted) {
    const { priority } = lease.job.options;
    if (priority >= highest || lease.agent.weight <= 1 + slack) continue;
    const waiting = best.getOrInsertComputed(
      lease.agent,
      (agent) => bestChunk(grid, agent)?.job.options.priority ?? -Infinity,
    );
    if (waiting > priority) recall(grid, lease);
  }
}

/** Gives a second copy of each late chunk to an agent that has nothing else to do. */
export function copyLateChunks(grid: Grid): void {
  const free = [
    ...grid.agents
      .values()
      .filter((agent) => isAvailable(grid, agent) && hasFreeSlot(agent))
      .take(searchLength),
  ];
  const idle = free.filter((agent) => transferWaitMs(grid, agent, grid.nowMs) === 0 && !bestChunk(grid, agent));
  if (idle.length === 0) return;
  for (const lease of grid.leases) {
    const { job } = lease;
    // A task with the network may have side effects, and an iterator takes one step at a time.
    if (runMs(grid, lease) <= lateMs || job.options.network || job.kind === 'iterator') continue;
    const agent = idle.find(
      (each) => each !== lease.agent && hasFreeSlot(each) && isLate(grid, lease, each) && isMovable(grid, lease, each),
    );
    if (!agent || job.contested?.values().some((other) => other !== lease && overlap(restOf(other), restOf(lease))))
      continue;
    contest(lease);
    contest(issue(grid, agent, { job, range: restOf(lease), careful: lease.careful }));
  }
}

function runMs(grid: Grid, lease: Lease): number {
  return grid.nowMs - (lease.startedMs ?? lease.issuedMs + startUpMs);
}

/** Before an agent has been measured, the free agent's speed stands in for its own. */
function isLate(grid: Grid, lease: Lease, free: Agent): boolean {
  const expectedMs = lease.expectedMs ?? (free.forms.get(formKey(lease.job))?.msPerRecord ?? Infinity) * sizeOf(lease);
  return runMs(grid, lease) > 2 * expectedMs;
}

function hasQueuedFor(grid: Grid, agent: Agent): boolean {
  return grid.lanes.kinds().some((job) => !misfit(grid, agent, job));
}

function tellDemand(grid: Grid, agent: Agent): void {
  const connection = agent.connection!;
  const isComing = (job: Job): boolean => !job.paused && !misfit(grid, agent, job);
  const exists =
    hasQueuedFor(grid, agent) ||
    [grid.uploads.keys(), grid.feeding.keys()].some((maps) => maps.take(searchLength).some(isComing));
  if (exists === connection.demand) return;
  connection.demand = exists;
  grid.send(agent, { type: 'demand', exists });
}
