import { expect, test } from 'vitest';
import { firstRecords } from './first.ts';
import { readRange, readValues } from './read/values.ts';

async function linesOf({ blocks }) {
  const all = await Array.fromAsync(blocks);
  const lines = all.flatMap((block) => block.lines.toString().split('\n').slice(0, -1));
  expect(all.reduce((sum, { count }) => sum + count, 0)).toBe(lines.length);
  return lines;
}

test.each([1, 20_000])('the first %i records of a huge input are all that is given', async (limit) => {
  const lines = await linesOf(firstRecords(readRange('1..9000000000'), limit));
  expect([lines.length, lines.at(-1)]).toEqual([limit, `[${limit},${limit}]`]);
});

test('a short input is given whole, and a long one is closed', async () => {
  expect(await linesOf(firstRecords(readValues(['a']), 5))).toEqual(['[1,"a"]']);
  const closed = Promise.withResolvers();
  function* endless() {
    try {
      for (;;) yield 0;
    } finally {
      closed.resolve('closed');
    }
  }
  await linesOf(firstRecords(readValues(endless()), 5));
  expect(await closed.promise).toBe('closed');
});
