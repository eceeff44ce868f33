// Wakes sleeping PCs while work waits. A broadcast stays in its subnet, so a neighbour has to send it.
import { periodAt } from '@idlegrid/policy';
import { isGivenUp, type Agent } from './agent.ts';
import type { Roster } from './roster.ts';

const roundMs = 2000;
/** A floor of PCs that start together may trip a fuse, and the first few may be enough. */
const wokenPerRound = 5;
const wakeAgainAfterMs = 600_000;
/** Two offices may use the same private subnet, so several neighbours are asked. */
const sendersAsked = 3;

export class Waking {
  readonly #roster: Roster;
  readonly #wokenMs = new WeakMap<Agent, number>();
  #lastRoundMs = 0;

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  wakeSleepers(hasWorkFor: (agent: Agent) => boolean): void {
    const roster = this.#roster;
    const { nowMs, surroundings } = roster.batch;
    if (nowMs - this.#lastRoundMs < roundMs) return;
    this.#lastRoundMs = nowMs;
    const sleepers = roster.byId
      .values()
      .filter((agent) => this.#mayBeWoken(agent) && hasWorkFor(agent))
      .toArray();
    if (sleepers.length === 0) return;

    const senders = new Map<string, Agent[]>();
    for (const agent of roster.byId.values()) {
      if (!agent.connection || agent.standing === 'unapproved') continue;
      for (const { cidr } of agent.interfaces) senders.getOrInsert(subnetOf(cidr), []).push(agent);
    }
    const reachable = sleepers.filter(({ interfaces }) => interfaces.some(({ cidr }) => senders.has(subnetOf(cidr))));
    for (const sleeper of reachable.slice(0, wokenPerRound)) {
      this.#wokenMs.set(sleeper, nowMs);
      surroundings.log.info({ agent: sleeper.name }, 'waking a PC');
      for (const target of sleeper.interfaces) {
        const neighbours = senders.get(subnetOf(target.cidr))?.slice(0, sendersAsked) ?? [];
        for (const sender of neighbours) roster.send(sender, { type: 'wake', target });
      }
    }
  }

  #mayBeWoken(agent: Agent): boolean {
    const { now, nowMs } = this.#roster.batch;
    if (!agent.rules.wakeOnLan || !isGivenUp(agent) || agent.ban) return false;
    if (nowMs - (this.#wokenMs.get(agent) ?? -Infinity) < wakeAgainAfterMs) return false;
    return typeof periodAt(agent.rules, { timezone: agent.machine?.timezone ?? 'UTC' }, now).opening === 'object';
  }
}

function subnetOf(cidr: string): string {
  const [address, bits] = cidr.split('/') as [string, string];
  const number = address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
  return `${Math.floor(number / 2 ** (32 - Number(bits)))}/${bits}`;
}
