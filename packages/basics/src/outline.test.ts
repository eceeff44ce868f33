import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { itemsOf, outlineJson } from './outline.ts';

const countValues = (value: unknown): number =>
  typeof value === 'object' && value !== null
    ? Object.values(value).reduce((sum: number, inner) => sum + countValues(inner), 1)
    : 1;

test('any JSON is self-contained, and its values are not undercounted', async () => {
  const property = fc.property(fc.jsonValue(), (value) => {
    const { values, isSelfContained } = outlineJson(Buffer.from(JSON.stringify(value)));
    expect([isSelfContained, values >= countValues(value), values <= 2 * countValues(value)]).toEqual([
      true,
      true,
      true,
    ]);
  });
  await fc.assert(property, seeded(1, 500));
});

test('any array is cut into its items, with or without spaces', async () => {
  const property = fc.property(fc.array(fc.jsonValue()), (values) => {
    const items = values.map((value) => JSON.stringify(value));
    expect([...itemsOf(`[${items.join(',')}]`)]).toEqual(items);
    expect([...itemsOf(`[ ${items.join(' , ')} ]\n`)].map((item) => item.trim())).toEqual(items);
  });
  await fc.assert(property, seeded(1, 500));
});

test.for(['1,2', '1],[2', '[1', '"open', '"escaped\\"', '}{'])('%s would disturb the JSON around it', (text) => {
  expect(outlineJson(Buffer.from(text)).isSelfContained).toBe(false);
});
