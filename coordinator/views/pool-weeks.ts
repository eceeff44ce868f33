// Each pool's week under a policy, as the dashboard draws it.
import { knownZone, ownWindows, type Policy, type Rules, rulesFor, wallClock } from '@idlegrid/policy';
import { formatDate, kindOfDate, minutesPerDay, nextEdge, openingOn, weekdayOf } from '@idlegrid/policy/calendar';
import { isNone } from '@idlegrid/policy/rules';
import type { Reply } from '@idlegrid/protocol';
import type { Grid } from '../writer/index.ts';
import { idleByHour, poolsOf } from './what-if/pools.ts';

/** For a pool that has no PC to go by. */
const usualCores = 8;

export function describePools(grid: Grid, policy: Policy): Promise<Reply<'describePolicy'>> {
  return Array.fromAsync(poolsOf(grid, policy), (pool) => {
    const rules = rulesFor(policy, [pool.name]);
    const { day: today } = wallClock(knownZone(rules.timezone ?? pool.groups[0]?.timezone), grid.batch.now)!;
    const days = Array.from({ length: 7 }, (_, ahead) => today + ahead);
    return {
      pool: pool.name || null,
      agents: pool.agents,
      timezone: rules.timezone ?? null,
      windows: rules.windows,
      inherited: !ownWindows(policy, pool.name || undefined),
      cores: rules.cores,
      coresPerPc: Math.max(0, ...pool.groups.flatMap(({ byCores }) => [...byCores.keys()])) || usualCores,
      dates: days.flatMap((day) => {
        const kind = kindOfDate(rules, day);
        return kind ? [{ date: formatDate(day), weekday: weekdayOf(day), kind }] : [];
      }),
      hoursAhead: days.reduce((sum, day) => sum + openMinutesOn(rules, day), 0) / 60,
      idle: idleByHour(pool, rules, grid.batch.now),
    };
  });
}

function openMinutesOn(rules: Rules, day: number): number {
  let open = 0;
  for (let minute = 0; minute < minutesPerDay; minute = nextEdge(rules, minute)) {
    const opening = openingOn(rules, day, minute);
    if (typeof opening === 'object' && !isNone(opening.cores ?? rules.cores)) open += nextEdge(rules, minute) - minute;
  }
  return open;
}
