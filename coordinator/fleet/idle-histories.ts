import { addSpells, emptyHistory, hoursKnown, replay } from '@idlegrid/policy';
import type { IdleHistory, Rules, UsualWeek } from '@idlegrid/policy';
import { hoursPerWeek, type SpellCounts } from '@idlegrid/protocol';
import type { Batch } from '../common/batch.ts';
import { listIdleHistories, saveIdleHistory } from '../store/idle-histories.ts';
import { firstPoolOf, type Agent } from './agent.ts';

/** An agent reports about twice a day. Each report rewrites its pool's history, so a flood of them is dropped. */
const leastGapMs = 60_000;
/** One more PC's day changes a usual week very little. */
const replayedEveryMs = 600_000;

/** When each pool's PCs are idle. */
export class IdleHistories {
  readonly #batch: Batch;
  readonly #byPool = new Map<string, IdleHistory>();
  readonly #heardMs = new WeakMap<Agent, number>();
  readonly #replayed = new WeakMap<Rules, Map<string, { atMs: number; week: UsualWeek }>>();

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  async load(): Promise<void> {
    for (const [pool, history] of await listIdleHistories(this.#batch.db)) this.#byPool.set(pool, history);
  }

  of(pool: string): IdleHistory {
    return this.#byPool.get(pool) ?? emptyHistory();
  }

  add(agent: Agent, counts: SpellCounts): void {
    const { nowMs } = this.#batch;
    if (agent.standing === 'unapproved' || nowMs - (this.#heardMs.get(agent) ?? -Infinity) < leastGapMs) return;
    this.#heardMs.set(agent, nowMs);
    const pool = firstPoolOf(agent);
    const history = this.#byPool.getOrInsertComputed(pool, emptyHistory);
    addSpells(history, counts);
    this.#batch.write((db) => saveIdleHistory(db, pool, history));
  }

  /** Nothing until the history of the agent's pool covers every hour of the week. */
  usualWeekOf(agent: Agent): UsualWeek | undefined {
    const { nowMs } = this.#batch;
    const pool = firstPoolOf(agent);
    const history = this.#byPool.get(pool);
    if (!history || hoursKnown(history) < hoursPerWeek) return undefined;
    const byPool = this.#replayed.getOrInsertComputed(agent.rules, () => new Map());
    if (nowMs - (byPool.get(pool)?.atMs ?? -Infinity) > replayedEveryMs) {
      byPool.set(pool, { atMs: nowMs, week: replay(history, agent.rules) });
    }
    return byPool.get(pool)!.week;
  }
}
