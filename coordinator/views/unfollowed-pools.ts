import { countOf } from '@idlegrid/basics';
import type { Policy } from '@idlegrid/policy';
import { suggest } from '@idlegrid/policy/suggest';
import { firstPoolOf } from '../fleet/index.ts';
import type { Grid } from '../writer/index.ts';

const mostNamed = 10;

/** A sentence for each pool's table that no PC would follow, which is most often a mistyped name. */
export function unfollowedPools(grid: Grid, policy: Policy): string[] {
  const agents = [...grid.fleet.agents.values()];
  const followed = new Set(agents.map(firstPoolOf));
  const withoutTable = [...followed].filter((pool) => pool && !policy.pools.has(pool));
  // Those that are new in this policy come first.
  const isOld = (pool: string): number => Number(grid.fleet.policy.parsed.pools.has(pool));
  const unfollowed = [...policy.pools.keys()].filter((pool) => !followed.has(pool)).sort((a, b) => isOld(a) - isOld(b));
  const warnings = unfollowed.slice(0, mostNamed).map((pool) => {
    if (agents.some(({ pools }) => pools.includes(pool)))
      return `No PC has ${pool} as its first pool, so none follows its windows or settings.`;
    const meant = suggest(pool, withoutTable);
    return `No PC is in the pool ${pool}, so none follows its windows or settings.${meant ? ` Did you mean ${meant}?` : ''}`;
  });
  const more = unfollowed.length - mostNamed;
  return more > 0 ? [...warnings, `The same holds for ${countOf(more, 'more pool')}.`] : warnings;
}
