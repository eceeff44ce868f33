import { expect, test } from 'vitest';
import { digestOf, DigestMap } from '../digests.ts';
import { checkWritableName, splitOutput } from './names.ts';

test.each([
  ['small/{dir}/{stem}.webp', { folder: 'small/', template: '{dir}/{stem}.webp' }],
  ['/a/frame-{}.png', { folder: '/a/', template: 'frame-{}.png' }],
  ['{stem}/', { folder: '.', template: '{stem}/' }],
  ['{{a}}/{b}', { folder: '{a}/', template: '{b}' }],
  ['{{a}}.csv', undefined],
  ['out.csv', undefined],
])('the fixed start of %s', (output, parts) => expect(splitOutput(output)).toEqual(parts));

test.each(['a:b', 'a\\..\\..\\b', 'C:/x', 'what?', 'a./b', 'a ', 'x/NUL.txt', 'com¹', 'a\tb', 'IDLEGR~1/notes'])(
  '%j can be written on Linux, and not on Windows',
  (path) => {
    expect(() => checkWritableName(path, 'linux')).not.toThrow();
    expect(() => checkWritableName(path, 'win32')).toThrow(/cannot name an output: .*Windows/);
  },
);

test('ordinary names pass on Windows', () => {
  for (const path of ["-a b/é'x.txt", 'console.log', 'nul2', '.profile', 'com10'])
    expect(() => checkWritableName(path, 'win32')).not.toThrow();
});

test('a map of digests keeps the last value of each key as it grows', () => {
  const map = new DigestMap(5);
  const numbers = Array.from({ length: 5000 }, (_, n) => String(n).padStart(5));
  for (const n of numbers) map.set(digestOf(n), 'first');
  for (const n of numbers) map.set(digestOf(n), n);
  expect(numbers.map((n) => map.get(digestOf(n)))).toEqual(numbers);
  expect([map.size, map.get(digestOf('absent'))]).toEqual([5000, undefined]);
});
