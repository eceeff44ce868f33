// Wakes sleeping PCs while work waits. A broadcast stays in its subnet, so a neighbour has to send it.
import { periodAt } from '@idlegrid/policy';
import type { NetworkInterface } from '@idlegrid/protocol';
import type { Grid } from './grid.ts';
import type { Agent } from './model.ts';
import { holdOn, isInPoolOf } from './standing.ts';

const roundMs = 2000;
/** A floor of PCs that start together may trip a fuse, and the first few may be enough. */
const wokenPerRound = 5;
const wakeAgainAfterMs = 600_000;
/** Two offices may use the same private subnet, so several neighbours are asked. */
const sendersAsked = 3;

export function onInterfaces(grid: Grid, agent: Agent, interfaces: NetworkInterface[]): void {
  if (JSON.stringify(interfaces) === JSON.stringify(agent.interfaces)) return;
  agent.interfaces = interfaces;
  grid.batch.changes.agents.add(agent);
}

export function wakeSleepers(grid: Grid): void {
  if (grid.nowMs - grid.wakeRoundMs < roundMs || grid.lanes.isEmpty) return;
  grid.wakeRoundMs = grid.nowMs;
  const sleepers = [...grid.agents.values()].filter((agent) => isWanted(grid, agent));
  if (sleepers.length === 0) return;

  const senders = new Map<string, Agent[]>();
  for (const agent of grid.agents.values()) {
    if (!agent.connection || agent.standing === 'unapproved') continue;
    for (const { cidr } of agent.interfaces) senders.getOrInsert(subnetOf(cidr), []).push(agent);
  }
  const reachable = sleepers.filter(({ interfaces }) => interfaces.some(({ cidr }) => senders.has(subnetOf(cidr))));
  for (const sleeper of reachable.slice(0, wokenPerRound)) {
    sleeper.wokenMs = grid.nowMs;
    grid.surroundings.log.info({ agent: sleeper.name }, 'waking a PC');
    for (const target of sleeper.interfaces) {
      for (const sender of senders.get(subnetOf(target.cidr))?.slice(0, sendersAsked) ?? [])
        grid.send(sender, { type: 'wake', target });
    }
  }
}

function isWanted(grid: Grid, agent: Agent): boolean {
  const { rules } = agent;
  if (!rules.wakeOnLan || agent.connection || agent.graceEndsMs !== undefined || holdOn(grid, agent)) return false;
  if (grid.nowMs - (agent.wokenMs ?? -Infinity) < wakeAgainAfterMs) return false;
  if (typeof periodAt(rules, { timezone: agent.machine?.timezone ?? 'UTC' }, grid.now).opening !== 'object')
    return false;
  return grid.lanes.kinds().some((sample) => isInPoolOf(agent, sample) && (!sample.options.network || rules.network));
}

function subnetOf(cidr: string): string {
  const [address, bits] = cidr.split('/') as [string, string];
  const number = address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
  return `${Math.floor(number / 2 ** (32 - Number(bits)))}/${bits}`;
}
