// The pools as the what-if sees them: their PCs in groups, each with its idle history.
import { setImmediate } from 'node:timers/promises';
import { IdleHistory, minutesAhead, type PcGroup, type Policy, type Rules } from '@idlegrid/policy';
import { hoursPerWeek } from '@idlegrid/protocol';
import { coresOf, firstPoolOf, isInService, zoneOf, type Agent } from '../../fleet/index.ts';
import type { Grid } from '../../writer/index.ts';

export interface PoolOfPcs {
  /** Empty for the PCs that are in none. */
  name: string;
  agents: number;
  /** Those of its agents that are in service. */
  groups: PcGroup[];
}

type Desks = PcGroup & { history: IdleHistory };

const noHistory = new IdleHistory();

/** Lets the writer run after each item, as there may be hundreds. */
export async function* inTurns<Item>(items: Item[]): AsyncGenerator<Item> {
  for (const item of items) {
    yield item;
    await setImmediate();
  }
}

/** Every pool that has a table or is some agent's first, in turns. */
export async function* poolsOf(grid: Grid, policy: Policy): AsyncGenerator<PoolOfPcs> {
  const approved = grid.fleet.agents.values().filter(({ standing }) => standing !== 'unapproved');
  const members = Map.groupBy(approved, firstPoolOf);
  for await (const name of inTurns([...new Set(['', ...policy.pools.keys(), ...members.keys()])].sort())) {
    const agents = members.get(name) ?? [];
    yield { name, agents: agents.length, groups: groupsOf(grid, name, agents) };
  }
}

function groupsOf({ fleet, batch }: Grid, pool: string, agents: Agent[]): PcGroup[] {
  const counted = agents.filter((agent) => isInService(agent, batch.now) && coresOf(agent) > 0);
  const alike = Map.groupBy(counted, (agent) => `${zoneOf(agent)} ${agent.machine!.dedicated === true}`);
  return Array.from(alike.values(), (pcs) => {
    const timezone = zoneOf(pcs[0]!);
    return {
      timezone,
      byCores: new Map(Array.from(Map.groupBy(pcs, coresOf), ([cores, { length }]) => [cores, length])),
      history: pcs[0]!.machine!.dedicated ? 'dedicated' : (fleet.idleHistories.of(pool, timezone) ?? noHistory),
    };
  });
}

export function countPcs(groups: PcGroup[]): number {
  return groups.flatMap(({ byCores }) => [...byCores.values()]).reduce((sum, count) => sum + count, 0);
}

export function desksOf({ groups }: PoolOfPcs): Desks[] {
  return groups.filter((group): group is Desks => group.history !== 'dedicated');
}

/** Servers need no history, and nor do PCs that are left out. */
export function hoursKnownOf(pool: PoolOfPcs): number {
  if (pool.agents === 0) return 0;
  return Math.min(hoursPerWeek, ...desksOf(pool).map(({ history }) => history.hoursKnown));
}

/** For each hour of the week in the zone of these rules, the idle part of the cores at the pool's desks. */
export function idleByHour(pool: PoolOfPcs, rules: Rules, epochMs: number): (number | null)[] {
  const groups = desksOf(pool).map(({ timezone, byCores, history }) => ({
    history,
    shift: minutesAhead(timezone, rules.timezone ?? timezone, epochMs),
    cores: byCores.entries().reduce((sum, [cores, count]) => sum + cores * count, 0),
  }));
  return Array.from({ length: hoursPerWeek }, (_, hour) => {
    let [known, idle] = [0, 0];
    for (const { history, shift, cores } of groups) {
      const from = 60 * hour + shift;
      if (!history.knows(from) || !history.knows(from + 59)) continue;
      known += cores;
      idle += (cores * history.between(from, from + 60, 0).coreMinutes) / 60;
    }
    return known > 0 ? Math.min(1, Math.round((100 * idle) / known) / 100) : null;
  });
}
