// Agents, and the whole fleet, as clients see them.
import { formatCount } from '@idlegrid/basics';
import type { AgentSummary, Reply } from '@idlegrid/protocol';
import { isAvailable, isOutdated, slotsOf, type Agent } from '../fleet/index.ts';
import { usualOfferOf } from '../work/index.ts';
import { isRunning } from '../work/index.ts';
import type { Grid } from '../writer/index.ts';
import { describeHeld, heldOn } from './interruptions.ts';
import { groupTroubles, warningsOf } from './troubles.ts';

export function summariseAgent(grid: Grid, agent: Agent): AgentSummary {
  const { name, pools, standing, machine, bench, capacity } = agent;
  const state = stateOf(grid, agent);
  const held = heldOn(grid, agent);
  return {
    name,
    pools,
    standing,
    machine,
    offer: summariseOffer(agent),
    outdated: isOutdated(agent),
    state,
    reason: reasonOf(grid, agent, state) + (held ? `; ${describeHeld(held)}` : ''),
    held,
    benched: bench !== null,
    slots: isAvailable(agent) ? slotsOf(agent) : 0,
    chunks: grid.work.leases.liveOn(agent).filter(isRunning).length,
    recordsPerSecond: rateOf(grid, agent),
    sandbox: capacity?.sandbox ?? null,
    warnings: warningsOf(agent, grid.batch).map(({ text }) => text),
    lastSeenAt: agent.connection ? grid.batch.now : agent.lastSeenAt,
  };
}

export function summariseFleet(grid: Grid): Reply<'getFleet'> {
  const { fleet, work, jobs, batch } = grid;
  const agents = { working: 0, ready: 0, waiting: 0, offline: 0 };
  let [unapproved, slots, recordsPerSecond] = [0, 0, 0];
  for (const agent of fleet.agents.values()) {
    agents[stateOf(grid, agent)]++;
    if (agent.standing === 'unapproved') unapproved++;
    if (isAvailable(agent)) slots += slotsOf(agent);
    recordsPerSecond += rateOf(grid, agent);
  }
  const shortage = batch.surroundings.diskShortage();
  return {
    paused: fleet.paused,
    agents,
    unapproved,
    slots,
    coresAtWork: work.coresAtWork(),
    recordsPerSecond,
    unfinishedJobs: jobs.unfinished.size,
    warnings: shortage ? [shortage] : [],
    troubles: groupTroubles(fleet.agents.values(), batch),
  };
}

function summariseOffer(agent: Agent): AgentSummary['offer'] {
  const { kind, mostCores: cores, memoryBytes, programs } = usualOfferOf(agent);
  if (!kind) return null;
  const os = kind.os === 'other' ? null : kind.os;
  return { os, cores, memoryBytes, diskBytes: agent.offer?.diskBytes ?? 0, programs: programs.has.toSorted() };
}

function stateOf(grid: Grid, agent: Agent): AgentSummary['state'] {
  if (!agent.connection) return 'offline';
  if (!isAvailable(agent)) return 'waiting';
  return hasWork(grid, agent) ? 'working' : 'ready';
}

function reasonOf({ work }: Grid, agent: Agent, state: AgentSummary['state']): string {
  if (state === 'offline')
    return isOutdated(agent) ? 'outdated: upgrade its agent' : 'not connected to the coordinator';
  if (state === 'waiting') {
    const reason = whyUnavailable(agent);
    // A sandbox's failures and their remedy are long, and stand among the warnings.
    return agent.capacity?.sandbox === 'none' && reason === agent.capacity.fault ? reason.split(': ')[0]! : reason;
  }
  if (state === 'ready') return 'free, with no work to do';
  const jobs = [
    ...new Set(
      work.leases
        .liveOn(agent)
        .filter(isRunning)
        .map(({ job }) => job),
    ),
  ];
  return `working on ${jobs.length === 1 ? `job ${jobs[0]!.id}` : `${formatCount(jobs.length)} jobs`}`;
}

export function whyUnavailable({ connection, ban, capacity }: Agent): string {
  return connection ? (ban ?? capacity?.reason ?? 'starting up') : 'offline';
}

function hasWork({ work }: Grid, agent: Agent): boolean {
  return work.leases.loadOf(agent).busy > 1e-9;
}

function rateOf(grid: Grid, agent: Agent): number {
  return hasWork(grid, agent) ? grid.work.activity.recordsPerSecond(agent) : 0;
}
