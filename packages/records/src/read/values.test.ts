import { expect, test } from 'vitest';
import { limits } from '@idlegrid/protocol';
import { recordLinesOf, valuesOf } from '../../../../test/support/records.ts';
import { readRange, readValues } from './values.ts';

test('a range includes both ends', async () => {
  expect(await valuesOf(readRange('-1..2'))).toEqual([-1, 0, 1, 2]);
  expect(await recordLinesOf(readRange('5..5'))).toEqual([[1, 5]]);
  expect((await recordLinesOf(readRange('0..25000'))).at(-1)).toEqual([25_001, 25_000]);
});

test.each([
  ['1-5', /not a range/],
  ['1..9007199254740993', /not a range/],
  ['5..1', /Write 1..5/],
  ['0..10000000000', /Split it/],
])('the range %s is refused', (range, message) => {
  expect(() => readRange(range)).toThrow(message);
});

test('a value that JSON cannot hold is a problem, alone', async () => {
  expect(await recordLinesOf(readValues([2n ** 70n, { x: NaN }, 'a\nb']))).toEqual([
    [1, 2n ** 70n],
    [2, '', expect.stringContaining('NaN')],
    [3, 'a\nb'],
  ]);
});

test('the first block is small, and the largest record fits behind an almost full one', async () => {
  const sizes = [100_000, limits.blockTargetBytes - 100, limits.recordBytes - 2, 1];
  const blocks = await Array.fromAsync(readValues(sizes.map((size) => 'x'.repeat(size))).blocks);
  expect(blocks[0]!.count).toBe(1);
  expect(blocks.at(-1)!.lines.toString()).toBe('[4,"x"]\n');
  expect(Math.max(...blocks.map((block) => block.lines.length))).toBeLessThanOrEqual(limits.blockBytes);
  expect(blocks.reduce((bytes, block) => bytes + block.lines.length, 0)).toBe(
    sizes.reduce((sum, size) => sum + size + 7, 0),
  );
});

test('a source that stalls gives a partial block, and is told when the reader leaves', async () => {
  const [gate, left] = [Promise.withResolvers<void>(), Promise.withResolvers<string>()];
  async function* slow() {
    try {
      yield 1;
      await gate.promise;
      for (;;) yield 2;
    } finally {
      left.resolve('told');
    }
  }
  for await (const block of readValues(slow()).blocks) {
    expect(block.lines.toString()).toBe('[1,1]\n');
    break;
  }
  gate.resolve();
  expect(await left.promise).toBe('told');
});

test('a source that fails fails the blocks', async () => {
  async function* failing() {
    yield 1;
    throw new Error('no more');
  }
  await expect(valuesOf(readValues(failing()))).rejects.toThrow('no more');
});
