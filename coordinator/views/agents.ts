// Agents, and the whole fleet, as clients see them.
import { formatCount } from '@idlegrid/basics';
import type { AgentSummary, Reply } from '@idlegrid/protocol';
import { isAvailable, isOutdated, slotsOf, type Agent, type Fleet } from '../fleet/index.ts';
import { usualOfferOf } from '../work/index.ts';
import { isRunning } from '../work/index.ts';
import type { Grid } from '../writer/index.ts';
import { describeHeld, heldOn } from './interruptions.ts';
import type { Reader } from './reader.ts';
import { groupTroubles, warningsOf } from './troubles.ts';

export function summariseAgents(grid: Grid, reader: Reader, { forAdmin }: { forAdmin: boolean }): AgentSummary[] {
  const programs = reader.team === undefined ? undefined : programsNeeded(grid, reader);
  return [...grid.fleet.agents.values()]
    .map((agent) => ({ ...summariseAgent(grid, reader, agent, programs), joining: forAdmin ? agent.joining : null }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A PC is known to have a program only because some job has asked for it, so a team hears only of those that its own need. */
function programsNeeded({ work }: Grid, reader: Reader): Set<string> {
  const own = work.inquiries.all().filter(({ jobs }) => jobs.values().some(reader.sees));
  return new Set(own.flatMap(({ needs }) => needs.programs.map(({ name }) => name)));
}

function summariseAgent(
  grid: Grid,
  reader: Reader,
  agent: Agent,
  programs: Set<string> | undefined,
): Omit<AgentSummary, 'joining'> {
  const { id, name, pools, standing, machine, bench, capacity } = agent;
  const state = stateOf(grid, agent);
  const held = heldOn(grid, agent);
  return {
    id,
    name,
    pools,
    standing,
    machine,
    offer: summariseOffer(agent, programs),
    outdated: isOutdated(agent),
    state,
    reason: reasonOf(grid, reader, agent, state) + (held ? `; ${describeHeld(held)}` : ''),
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

export function summariseFleet(grid: Grid, reader: Reader): Reply<'getFleet'> {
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
    unfinishedJobs: reader.team === undefined ? jobs.unfinished.size : jobs.unfinishedOf(reader.team),
    warnings: shortage ? [shortage] : [],
    troubles: groupTroubles(fleet.agents.values(), batch),
  };
}

/** False in a grid that has no PC. One that waits for approval cannot work, so it does not count. */
export function isEveryPcOffline({ agents }: Fleet): boolean {
  const approved = [...agents.values()].filter(({ standing }) => standing !== 'unapproved');
  return approved.length > 0 && !approved.some(({ connection }) => connection);
}

function summariseOffer(agent: Agent, shown: Set<string> | undefined): AgentSummary['offer'] {
  const { kind, mostCores: cores, memoryBytes, programs } = usualOfferOf(agent);
  if (!kind) return null;
  const os = kind.os === 'other' ? null : kind.os;
  const names = programs.has.filter((name) => shown?.has(name) ?? true).sort();
  return { os, cores, memoryBytes, diskBytes: agent.offer?.diskBytes ?? 0, programs: names };
}

function stateOf(grid: Grid, agent: Agent): AgentSummary['state'] {
  if (!agent.connection) return 'offline';
  if (!isAvailable(agent)) return 'waiting';
  return hasWork(grid, agent) ? 'working' : 'ready';
}

function reasonOf({ work }: Grid, reader: Reader, agent: Agent, state: AgentSummary['state']): string {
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
  if (jobs.length !== 1) return `working on ${formatCount(jobs.length)} jobs`;
  return reader.sees(jobs[0]!) ? `working on job ${jobs[0]!.id}` : "working on another team's job";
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
