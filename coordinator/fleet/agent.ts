import { knownZone, periodAt, slotsIn, slotsOf as slotsUnder, type Rules } from '@idlegrid/policy';
import type { Capacity, Machine } from '@idlegrid/protocol';
import type { StoredAgent } from '../store/agents.ts';

const seenLatelyMs = 24 * 3_600_000;
const goneAfterMs = 28 * 86_400_000;

/** An agent's end of the transport, which is a WebSocket outside tests. */
export interface Wire {
  readonly remoteAddress: string;
  send(frame: Buffer): void;
  /** Makes a live peer send some bytes. */
  ping(): void;
  /** Stops or resumes reading. */
  pause(paused: boolean): void;
  close(): void;
}

export interface Connection {
  readonly wire: Wire;
  readonly heardMs: number;
}

export interface Agent extends Readonly<StoredAgent> {
  readonly rules: Rules;
  /** What its policy gives it at the best time of the week. */
  readonly mostSlots: number;
  /** The keys of its policy that its release does not know. */
  readonly unknownKeys: readonly string[];
  /** Why the coordinator gives it no work at all. */
  readonly ban: string | undefined;
  readonly benchEndsMs: number | undefined;
  readonly connection: Connection | undefined;
  /** What it has last reported on this connection. */
  readonly capacity: Capacity | undefined;
  /** While it is away and may soon be back, when its leases are given up. */
  readonly graceEndsMs: number | undefined;
  /** When it was last allowed to work after a time in which it was not. */
  readonly freeSinceMs: number;
}

/** It is working or ready. */
export function isAvailable(agent: Agent): boolean {
  return slotsOf(agent) > 0 && agent.ban === undefined;
}

export function slotsOf(agent: Agent): number {
  return agent.capacity?.slots ?? 0;
}

/** A PC that has never connected may have any number. */
export function mostSlotsOf(rules: Rules, machine: Machine | null): number {
  if (!machine) return Infinity;
  const windows = machine.dedicated ? [] : rules.windows;
  const amounts = windows.map(({ cores = rules.cores }) => cores);
  if (windows.length === 0 || rules.holidays.length > 0) amounts.push(rules.cores);
  return Math.max(...amounts.map((amount) => slotsUnder(amount, machine.slots ?? machine.cores)));
}

/** What its policy gives it at some moment, if nobody is at its desk. */
export function slotsAt({ rules, machine, mostSlots }: Agent, epochMs: number): number {
  if (!machine || machine.dedicated) return mostSlots;
  const { opening } = periodAt(rules, { timezone: machine.timezone ?? 'UTC' }, epochMs);
  return slotsIn(rules, opening, { cores: machine.slots ?? machine.cores, dedicated: false });
}

/** It is connected, or has been heard from within a day, if only to enrol. Any other is not waited for. */
export function mayComeBack(agent: Agent, epochMs: number): boolean {
  return !isGivenUp(agent) || (agent.lastSeenAt !== null && epochMs - agent.lastSeenAt < seenLatelyMs);
}

/** It is away, and no longer waited for. */
export function isGivenUp(agent: Agent): boolean {
  return !agent.connection && agent.graceEndsMs === undefined;
}

/** When last heard of, it had a release that is too old to connect. */
export function isOutdated({ machine, offer }: Pick<Agent, 'machine' | 'offer'>): boolean {
  return Boolean((machine ?? offer) && !offer?.abilities);
}

/** The pool whose policy it follows, or ''. */
export function firstPoolOf(agent: Agent): string {
  return agent.pools[0] ?? '';
}

/** It may work, and has been on within four weeks. */
export function isInService({ standing, machine, connection, lastSeenAt }: Agent, epochMs: number): boolean {
  if (standing !== 'active' || !machine) return false;
  return connection !== undefined || epochMs - (lastSeenAt ?? 0) < goneAfterMs;
}

export function zoneOf({ machine }: Agent): string {
  return knownZone(machine?.timezone);
}

/** The cores that the policy's `cores` is a share of. */
export function coresOf({ machine }: Agent): number {
  return machine?.slots ?? machine?.cores ?? 0;
}
