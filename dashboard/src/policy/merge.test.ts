import { expect, test } from 'vitest';
import { merge } from './merge.ts';

const pool = (name: string, cores: number) =>
  `[pool.${name}]\nnetwork = true\n\ncores = ${cores}\n\non_battery = true\n`;

test('changes in different places are both kept, whatever the line ends', () => {
  const original = (pool('a', 1) + pool('b', 1)).replaceAll('\n', '\r\n');
  expect(merge(original, pool('a', 1) + pool('b', 2), `# new\n${pool('a', 3)}${pool('b', 1)}`)).toBe(
    `# new\n${pool('a', 3)}${pool('b', 2)}`,
  );
});

test('a change to the same line is a conflict, even where another pool has lines just like it', () => {
  const withCores = (cores: number) => pool('a', cores) + pool('b', 1);
  expect(merge(withCores(1), withCores(2), withCores(3))).toBeUndefined();
});

test('two additions at one place are a conflict', () => {
  expect(merge('[default]\n', '[default]\ncores = 1\n', '[default]\ncores = 2\n')).toBeUndefined();
});
