import { expect, test } from 'vitest';
import { plainName } from './names.ts';

test.each([
  ['a/photo.JPG', 'photo.JPG'],
  ['Grüße 日本.tar.gz', 'Grüße_日本.tar.gz'],
  ['-rf', '_-rf'],
  ['@list.txt', '_list.txt'],
  ['.env', '_.env'],
  ['http:a%03d[0]*?.png', 'http_a_03d_0___.png'],
  ['a\\b\n".', 'a_b___'],
  ['NUL.txt', '_NUL.txt'],
  ['com¹', '_com¹'],
  ['Taken.txt', '_Taken.txt'],
  [`${'é'.repeat(200)}.webp`, `${'é'.repeat(50)}.webp`],
])('%j is called %j', (path, name) => {
  expect(plainName(path, (key) => key === 'taken.txt')).toBe(name);
});
