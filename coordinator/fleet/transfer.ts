// The policy's transfer rates. Bytes in either direction put off the next lease, so the rates hold on average.
import type { Agent } from './agent.ts';
import type { Roster } from './roster.ts';

/** Unused time that may be made up for. It covers the gap between two ticks. */
const creditMs = 250;

export class Transfer {
  readonly #roster: Roster;
  /** Until when each agent, and the fleet, has used up its rate. */
  #agentReadyMs = new WeakMap<Agent, number>();
  #fleetReadyMs = 0;

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  charge(agent: Agent, bytes: number): void {
    const [ownRate, fleetRate] = [agent.rules.transferBytesPerSecond, this.#fleetRate];
    const after = (readyMs: number, bytesPerSecond: number): number =>
      Math.max(readyMs, this.#nowMs - creditMs) + (1000 * bytes) / bytesPerSecond;
    if (ownRate !== undefined) this.#agentReadyMs.set(agent, after(this.readyMs(agent), ownRate));
    if (fleetRate !== undefined) this.#fleetReadyMs = after(this.#fleetReadyMs, fleetRate);
  }

  readyMs(agent: Agent): number {
    return this.#agentReadyMs.get(agent) ?? 0;
  }

  waitMs(agent: Agent): number {
    const readyMs = Math.max(this.readyMs(agent), this.#fleetReadyMs);
    return readyMs === 0 ? 0 : Math.max(0, readyMs - this.#nowMs);
  }

  bytesPerSecond(agent: Agent): number {
    return Math.min(agent.rules.transferBytesPerSecond ?? Infinity, this.#fleetRate ?? Infinity);
  }

  reset(): void {
    [this.#agentReadyMs, this.#fleetReadyMs] = [new WeakMap(), 0];
  }

  get #fleetRate(): number | undefined {
    return this.#roster.policy.parsed.fleetTransferBytesPerSecond;
  }

  /** Files are sent outside any batch, so the clock is read anew. */
  get #nowMs(): number {
    return this.#roster.batch.surroundings.clock.elapsedMs();
  }
}
