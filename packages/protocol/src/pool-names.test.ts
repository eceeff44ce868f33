import { expect, test } from 'vitest';
import { splitPools, whyNotPool } from './pool-names.ts';

test('only commas part pools', () => {
  expect(splitPools(' Front desk,lab , ,')).toEqual(['Front desk', 'lab']);
});

test.each(['sales', 'Büro-2.og_a', '営業', '𠮷'.repeat(64)])('%s is a name', (name) => {
  expect(whyNotPool(name)).toBeUndefined();
});

test.each([
  ['Front desk', /^"Front desk" cannot .* it has a space\. .* as in Front-desk$/],
  ['R&D', /it has "&"\. .* as in R-D$/],
  ['a\n', /it has "\\n"/],
  ['!', /or -$/],
  ['', /cannot have 0 characters/],
  ['& '.repeat(500), /^A pool's name cannot have 1000 characters/],
])('%j is refused in words', (name, message) => {
  expect(whyNotPool(name)).toMatch(message);
});
