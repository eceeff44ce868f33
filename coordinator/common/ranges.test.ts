import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/seeded.ts';
import { cutInto, RangeSet, type Range } from './ranges.ts';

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

test('cutInto gives every index once, in as many parts of nearly one size as it can', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 20 }), range, (count, whole) => {
    const parts = cutInto(count, whole).map(indexesOf);
    const sizes = parts.map(({ length }) => length);
    expect(parts.flat()).toEqual(indexesOf(whole));
    expect(parts).toHaveLength(Math.min(count, whole.end - whole.first));
    expect(sizes.every((size) => size >= Math.max(1, Math.max(...sizes) - 1))).toBe(true);
  });
  await fc.assert(property, seeded(1, 300));
});
