import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../test/support/seeded.ts';
import { itemsOf } from './json-items.ts';

test('any array is cut into its items', async () => {
  const property = fc.property(fc.array(fc.jsonValue()), (values) => {
    expect([...itemsOf(JSON.stringify(values))]).toEqual(values.map((value) => JSON.stringify(value)));
  });
  await fc.assert(property, seeded(1, 500));
});
