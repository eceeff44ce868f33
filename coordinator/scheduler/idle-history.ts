import { addSpells, emptyHistory, hoursKnown, replay, type Rules, type UsualWeek } from '@idlegrid/policy';
import { hoursPerWeek, type SpellCounts } from '@idlegrid/protocol';
import { saveIdleHistory } from '../store/idle-histories.ts';
import type { Grid } from './grid.ts';
import type { Agent } from './model.ts';

/** An agent reports about twice a day. Each report rewrites its pool's history, so a flood of them is dropped. */
const leastGapMs = 60_000;
/** One more PC's day changes a usual week very little. */
const replayedEveryMs = 600_000;

/** The pool whose policy an agent follows, or ''. */
export const firstPoolOf = (agent: Agent): string => agent.pools[0] ?? '';

export function onSpells(grid: Grid, agent: Agent, counts: SpellCounts): void {
  if (agent.standing === 'unapproved' || grid.nowMs - (agent.spellsHeardMs ?? -Infinity) < leastGapMs) return;
  agent.spellsHeardMs = grid.nowMs;
  const pool = firstPoolOf(agent);
  const history = grid.idleHistories.getOrInsertComputed(pool, emptyHistory);
  addSpells(history, counts);
  grid.batch.changes.statements.push((db) => saveIdleHistory(db, pool, history));
}

const replayed = new WeakMap<Rules, Map<string, { atMs: number; week: UsualWeek }>>();

/** Nothing until the pool's history covers every hour of the week. */
export function usualWeek(grid: Grid, pool: string, rules: Rules): UsualWeek | undefined {
  const history = grid.idleHistories.get(pool);
  if (!history || hoursKnown(history) < hoursPerWeek) return undefined;
  const byPool = replayed.getOrInsertComputed(rules, () => new Map());
  if (grid.nowMs - (byPool.get(pool)?.atMs ?? -Infinity) > replayedEveryMs)
    byPool.set(pool, { atMs: grid.nowMs, week: replay(history, rules) });
  return byPool.get(pool)!.week;
}
