// Windows for a pool, from its idle history.
import {
  describeOpenHours,
  forecastHalfHours,
  forecastUsual,
  ownWindows,
  proposeWindows,
  rulesFor,
  sumOf,
  type Figures,
  type Policy,
  type Rules,
} from '@idlegrid/policy';
import { isNone } from '@idlegrid/policy/rules';
import { hoursPerWeek, Refusal, type Reply } from '@idlegrid/protocol';
import type { Grid } from '../../writer/index.ts';
import { notesOnPcs } from './notes.ts';
import { countPcs, desksOf, hoursKnownOf, inTurns, poolsOf, type PoolOfPcs } from './pools.ts';
import { rounded } from './preview.ts';

/** With no name, it is for [default], and so also for the pools that follow its windows. */
export async function proposeFor(
  grid: Grid,
  policy: Policy,
  name: string | null,
  returnsPerPc: number,
): Promise<Reply<'proposeWindows'>> {
  const [inForce, { now }] = [grid.fleet.policy.parsed, grid.batch];
  const pools = followersOf(await Array.fromAsync(poolsOf(grid, policy)), policy, name);
  const known = pools.filter((pool) => hoursKnownOf(pool) === hoursPerWeek);
  const desks = known.flatMap((pool) => desksOf(pool).map((group) => ({ pool: pool.name, group })));
  const hoursKnown = Math.max(0, ...pools.map(hoursKnownOf));
  if (desks.length === 0) return { desks: countPcs(pools.flatMap(desksOf)), hoursKnown, proposal: null };

  let halfHours: Figures[] = [];
  for await (const { pool, group } of inTurns(desks)) {
    const own = forecastHalfHours(rulesFor(policy, [pool]), group, now);
    halfHours = own.map((figures, step) => sumOf([figures, ...halfHours.slice(step, step + 1)]));
  }
  const count = countPcs(desks.map(({ group }) => group));
  const rules = rulesFor(policy, [name ?? '']);
  const lacksCores = desks.every(({ pool }) => isNone(rulesFor(policy, [pool]).cores));
  const windows = lacksCores ? rules.windows : proposeWindows(rules, halfHours, count, returnsPerPc);

  const usualWeek = async (rulesOf: (pool: string) => Rules): Promise<Figures> => {
    const weeks = Array.fromAsync(inTurns(desks), ({ pool, group }) => forecastUsual(rulesOf(pool), group, now));
    return rounded(sumOf((await weeks).flat()));
  };
  const proposal = {
    windows,
    timezone: rules.timezone ?? null,
    openHours: describeOpenHours({ ...rules, windows }),
    current: await usualWeek((pool) => rulesFor(inForce, [pool])),
    proposed: await usualWeek((pool) => ({ ...rulesFor(policy, [pool]), windows })),
    notes: notesOnPcs(known, rules),
  };
  if (lacksCores)
    proposal.notes.unshift('These PCs have cores = 0, so their windows are left as they are. Give them cores first.');
  if (known.length < pools.length) proposal.notes.push('Pools with too little history are left out.');
  return { desks: count, hoursKnown, proposal };
}

/** The pools with desks that would keep these windows. */
function followersOf(pools: PoolOfPcs[], policy: Policy, name: string | null): PoolOfPcs[] {
  const follows = (pool: PoolOfPcs): boolean =>
    name === null ? pool.name === '' || !ownWindows(policy, pool.name) : pool.name === name;
  if (pools.some(follows)) return pools.filter((pool) => follows(pool) && desksOf(pool).length > 0);
  throw new Refusal(
    404,
    `No PC has ${name} as its first pool. "idlegrid agents" shows each PC's pools. For [default], name none.`,
  );
}
