import { IdleHistory, leastCrowd, sightingsIn } from '@idlegrid/policy';
import { hoursPerWeek, limits, type SpellCounts } from '@idlegrid/protocol';
import { listIdleHistories, saveIdleHistory } from '../store/idle-histories.ts';
import { coresOf, firstPoolOf, isInService, zoneOf, type Agent } from './agent.ts';
import type { Roster } from './roster.ts';

/** An agent reports twice a day, so a flood of reports is dropped. */
const leastGapMs = 60_000;
/** A history weighs at most this many weeks of its PCs, and each new week displaces its share of the old. */
const weeksKept = 8;

/** When PCs are idle. Each pool has a history for each time zone that its PCs are in. */
export class IdleHistories {
  readonly #roster: Roster;
  readonly #byPool = new Map<string, Map<string, IdleHistory>>();
  readonly #unsaved = new Map<IdleHistory, { pool: string; timezone: string }>();
  readonly #heardMs = new WeakMap<Agent, number>();

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  async load(): Promise<void> {
    for await (const { pool, timezone, history } of listIdleHistories(this.#roster.batch.db))
      this.#byPool.getOrInsertComputed(pool, () => new Map()).set(timezone, history);
  }

  /** Until a zone has a whole week, its PCs are taken to keep the hours of the pool's best known one, by their own clock. */
  of(pool: string, timezone: string): IdleHistory | undefined {
    const byZone = this.#byPool.get(pool);
    let best = byZone?.get(timezone);
    for (const other of byZone?.values() ?? []) if (other.hoursKnown > (best?.hoursKnown ?? -1)) best = other;
    return best;
  }

  /** Nothing until it covers the whole week. */
  wholeOf(agent: Agent): IdleHistory | undefined {
    const history = this.of(firstPoolOf(agent), zoneOf(agent));
    return history?.hoursKnown === hoursPerWeek ? history : undefined;
  }

  add(agent: Agent, counts: SpellCounts): void {
    const { now, nowMs } = this.#roster.batch;
    if (agent.standing === 'unapproved' || nowMs - (this.#heardMs.get(agent) ?? -Infinity) < leastGapMs) return;
    this.#heardMs.set(agent, nowMs);
    const [pool, timezone] = [firstPoolOf(agent), zoneOf(agent)];
    const byZone = this.#byPool.getOrInsertComputed(pool, () => new Map());
    if (!byZone.has(timezone) && byZone.size >= limits.zonesPerPool) return;

    let [desks, crowd] = [1, 1];
    for (const other of this.#roster.byId.values()) {
      if (other === agent || firstPoolOf(other) !== pool || other.machine?.timezone !== agent.machine?.timezone)
        continue;
      if (!isInService(other, now) || other.machine!.dedicated) continue;
      desks++;
      if (coresOf(other) === coresOf(agent)) crowd++;
    }
    const history = byZone.getOrInsertComputed(timezone, () => new IdleHistory());
    history.add(sightingsIn(counts), { isBlurred: crowd < leastCrowd });
    history.fadeTo(weeksKept * desks);
    this.#unsaved.set(history, { pool, timezone });
  }

  /** A history is large, so each tick saves at most one. A report that a crash loses skews nothing. */
  tick(): void {
    for (const [history, { pool, timezone }] of this.#unsaved.entries().take(1)) {
      this.#unsaved.delete(history);
      this.#roster.batch.write((db) => saveIdleHistory(db, { pool, timezone, history }));
    }
  }
}
