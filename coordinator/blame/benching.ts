// An agent that fails what others complete is benched, and tried again later.
import type { Agent, Fleet } from '../fleet/index.ts';

const strikesAllowed = 3;
const firstBenchMs = 60_000;
const longestBenchMs = 3_600_000;

export class Benching {
  readonly #fleet: Fleet;
  /** Since each agent's last success. */
  readonly #counts = new WeakMap<Agent, { strikes: number; benchings: number }>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  strike(agent: Agent): void {
    const counts = this.#counts.getOrInsert(agent, { strikes: 0, benchings: 0 });
    if (agent.bench || ++counts.strikes < strikesAllowed) return;
    counts.strikes = 0;
    const lengthMs = Math.min(longestBenchMs, firstBenchMs * 2 ** counts.benchings++);
    this.#fleet.membership.bench(agent, lengthMs, 'it failed records that other PCs completed');
  }

  noteSuccess(agent: Agent): void {
    this.#counts.delete(agent);
  }
}
