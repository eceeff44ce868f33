import { expect, test } from 'vitest';
import { formatCount, formatDuration, formatSize, parseDuration, parseSize } from './units.ts';

test('durations and sizes are read as people write them', () => {
  expect(['500ms', '30s', '1.5m', '1h 30m', '7D'].map(parseDuration)).toEqual([
    500, 30_000, 90_000, 5_400_000, 604_800_000,
  ]);
  expect(['512MB', '1.5 gb', '0B'].map(parseSize)).toEqual([2 ** 29, 1.5 * 2 ** 30, 0]);
  for (const text of ['5', '-1s', '1,5m', '']) expect(() => parseDuration(text)).toThrow(/like 500ms/);
  for (const text of ['512', '1e9B', 'MB']) expect(() => parseSize(text)).toThrow(/like 512MB/);
});

test('and written shortly', () => {
  expect([0, 999.6, 59_600, 3_900_000, 86_460_000].map(formatDuration)).toEqual(['0ms', '1s', '1m', '1h5m', '1d']);
  expect([0, 1536, 2 ** 29].map(formatSize)).toEqual(['0B', '1.5KB', '512MB']);
  expect([999, 1000, 1_234_567.4].map(formatCount)).toEqual(['999', '1,000', '1,234,567']);
});
