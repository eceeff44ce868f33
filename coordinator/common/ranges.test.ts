import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/seeded.ts';
import { RangeSet, type Range } from './ranges.ts';

const range = fc.tuple(fc.nat(40), fc.nat(12)).map(([first, size]) => ({ first, end: first + size }));
const indexesOf = ({ first, end }: Range) => Array.from({ length: end - first }, (_, place) => first + place);

test('a RangeSet behaves as a set of its indexes', async () => {
  const property = fc.property(fc.array(fc.tuple(fc.boolean(), range)), range, (changes, asked) => {
    const [ranges, plain] = [new RangeSet(), new Set<number>()];
    for (const [adds, changed] of changes) {
      ranges[adds ? 'add' : 'remove'](changed);
      for (const index of indexesOf(changed)) plain[adds ? 'add' : 'delete'](index);
    }
    expect(ranges.size).toBe(plain.size);
    expect(ranges.lowest?.first ?? Infinity).toBe(Math.min(...plain));
    expect(plain.has(ranges.lowest?.end ?? -1)).toBe(false);
    expect(ranges.gapsIn(asked).flatMap(indexesOf)).toEqual(indexesOf(asked).filter((index) => !plain.has(index)));
  });
  await fc.assert(property, seeded(1, 500));
});
