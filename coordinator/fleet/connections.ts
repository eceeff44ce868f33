// Agents come, go, and say what they can take.
import { silenceMsAt, timing, type AgentMessage, type Capacity, type NetworkInterface } from '@idlegrid/protocol';
import { stepLimits } from '../common/batch.ts';
import { isOutdated, slotsOf, type Agent, type Connection } from './agent.ts';
import type { Roster } from './roster.ts';

export type Hello = Extract<AgentMessage, { type: 'hello' }>;

/** A crash of the coordinator makes an agent seem to have been away for this much longer. */
const saveSeenEveryMs = 600_000;
const twinLoggedEveryMs = 60_000;
const nothingOffered = { onlyPools: [], slots: 0, memoryBytes: 0, sandbox: 'full' as const };

export class Connections {
  readonly #roster: Roster;
  /** Nobody could be heard during a stall, so silence counts only from its end. */
  #stallEndedMs = -Infinity;
  /** After a change to a quicker pace, agents keep to the slower one until they hear of it. */
  #silenceMs = 0;

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  /** At the start, every agent may still be at work, and gets time to reconnect. */
  expectAll(): void {
    const roster = this.#roster;
    const graceEndsMs = roster.batch.nowMs + silenceMsAt(roster.pace);
    for (const agent of roster.byId.values()) roster.note(agent, { graceEndsMs });
  }

  open(agent: Agent, connection: Connection, { instance, machine, onlyPools, abilities, policyKeys }: Hello): void {
    this.dismiss(agent, 'This agent has connected anew.');
    // The most that a PC has offered is remembered for as long as its agent runs.
    const offered = instance === agent.instance ? agent.offer : null;
    const { programs } = agent.offer ?? {};
    const offer = { ...nothingOffered, ...offered, programs, onlyPools, abilities, policyKeys };
    const lastSeenAt = this.#roster.batch.now;
    this.#roster.change(agent, { connection, graceEndsMs: undefined, instance, machine, offer, lastSeenAt });
    this.#roster.renewTerms(agent);
  }

  close(agent: Agent): void {
    const { now, nowMs } = this.#roster.batch;
    const graceEndsMs = nowMs + timing.reconnectGraceMs;
    this.#roster.change(agent, { connection: undefined, capacity: undefined, graceEndsMs, lastSeenAt: now });
  }

  /** Its release is too old to connect. It tries again and again, which shows that the PC is on. */
  onOutdated(agent: Agent): void {
    const roster = this.#roster;
    if (agent.connection || !roster.byId.has(agent.id)) return;
    if (!isOutdated(agent)) {
      const machine = agent.machine && { ...agent.machine, release: 'unknown' };
      roster.change(agent, { offer: nothingOffered, machine });
      roster.renewTerms(agent);
    }
    const { now } = roster.batch;
    if (Math.abs(now - (agent.lastSeenAt ?? 0)) > saveSeenEveryMs) roster.change(agent, { lastSeenAt: now });
  }

  noteAllSeen(): void {
    for (const agent of this.#roster.byId.values()) {
      if (agent.connection) this.#roster.change(agent, { lastSeenAt: this.#roster.batch.now });
    }
  }

  /** Tells an agent why, and ends its connection. */
  dismiss(agent: Agent, reason: string): void {
    if (!agent.connection) return;
    this.#roster.send(agent, { type: 'goodbye', reason });
    this.close(agent);
  }

  onCapacity(agent: Agent, capacity: Capacity): void {
    const before = agent.offer!;
    const offer = {
      ...before,
      slots: Math.max(before.slots, capacity.slots),
      memoryBytes: Math.max(before.memoryBytes, capacity.memoryBytes),
      diskBytes: capacity.diskBytes,
      cachedBytes: capacity.cachedBytes,
      sandbox: capacity.sandbox,
    };
    const freeSinceMs = slotsOf(agent) > 0 ? agent.freeSinceMs : this.#roster.batch.nowMs;
    // The offer is stored with the next change to the row, which is soon enough for a PC that is connected.
    this.#roster.note(agent, { capacity, offer, freeSinceMs });
  }

  onInterfaces(agent: Agent, interfaces: NetworkInterface[]): void {
    if (JSON.stringify(interfaces) !== JSON.stringify(agent.interfaces)) this.#roster.change(agent, { interfaces });
  }

  onTwin(agent: Agent, from: string): void {
    const { now, surroundings } = this.#roster.batch;
    if (agent.twin && now - agent.twin.at < twinLoggedEveryMs) return;
    this.#roster.change(agent, { twin: { at: now, from } });
    surroundings.log.warn({ agent: agent.name, from }, "another PC presented this agent's credential");
  }

  /** Gives up agents that have gone silent, or have not come back. */
  tick(stalledMs: number): void {
    const roster = this.#roster;
    const { now, nowMs, changes } = roster.batch;
    if (stalledMs > 0 || this.#silenceMs > silenceMsAt(roster.pace)) this.#stallEndedMs = nowMs;
    this.#silenceMs = silenceMsAt(roster.pace);
    for (const agent of roster.byId.values()) {
      const { connection, graceEndsMs } = agent;
      if (connection && nowMs - Math.max(connection.heardMs, this.#stallEndedMs) > this.#silenceMs) {
        this.dismiss(agent, 'The coordinator heard nothing from this agent for too long.');
        roster.note(agent, { graceEndsMs: undefined });
      } else if (connection) {
        const isStale = Math.abs(now - agent.lastSeenAt!) > saveSeenEveryMs;
        if (isStale && changes.agents.size < stepLimits.rows) roster.change(agent, { lastSeenAt: now });
      } else if (graceEndsMs !== undefined && (stalledMs > 0 || graceEndsMs <= nowMs)) {
        roster.note(agent, { graceEndsMs: graceEndsMs + stalledMs > nowMs ? graceEndsMs + stalledMs : undefined });
      }
    }
  }
}
