import { expect, test } from 'vitest';
import { usagePoolsOf } from './usage-pools.ts';

/** Each PC offers two cores. The pool "servers" has no desks. */
function offeredBy(pcsByPool: Record<string, number>) {
  const agents = Object.entries(pcsByPool).flatMap(([pool, count]) =>
    Array.from({ length: count }, () => ({
      pools: pool ? [pool] : [],
      machine: { dedicated: pool === 'servers' },
      capacity: { slots: 2 },
    })),
  );
  return Object.fromEntries(usagePoolsOf(agents as never).offered);
}

test.each([
  ['a pool of five desks is named', { sales: 5, '': 5 }, { sales: 10, '': 10 }],
  ['a smaller one joins the others', { sales: 9, director: 1, '': 4 }, { sales: 18, '': 10 }],
  ['a lone desk takes the next larger pool with it', { sales: 9, lab: 6, director: 1 }, { sales: 18, '': 14 }],
  ['too few desks in all offer no hours', { director: 1, '': 3 }, {}],
  ['a dedicated PC has no desk, and hides none', { servers: 1, director: 1 }, { servers: 2 }],
])('%s', (_rule, pcs, offered) => {
  expect(offeredBy(pcs)).toEqual(offered);
});
