import type { Rules } from '@idlegrid/policy';
import type { Capacity } from '@idlegrid/protocol';
import type { StoredAgent } from '../store/agents.ts';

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
  /** The keys of its policy that its release does not know. */
  readonly unknownKeys: readonly string[];
  /** Why the coordinator gives it no work at all. */
  readonly hold: string | undefined;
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
  return slotsOf(agent) > 0 && agent.hold === undefined;
}

export function slotsOf(agent: Agent): number {
  return agent.capacity?.slots ?? 0;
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
