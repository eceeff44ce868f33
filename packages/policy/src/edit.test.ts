import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { builtInPolicyText, parsePolicy, rulesFor, withWindows } from './index.ts';

const nights = { days: [0, 1, 2, 3, 4, 6], fromMinute: 1080, toMinute: 450 };
const office = `# Ask before changing
[default]
idle_after = "10m" # agreed with staff
window = [
  { days = "sat" },
]

[pool.sales]
cores = 2

[[pool.sales.window]]
from = "6pm"
to = "7am"

[[pool."floor.2".window]]
days = "mon"

[[pool.sales.window]]
days = "sun"

# The line to the branch is thin
[fleet]
max_transfer = "1MB/s"
`;

test('new windows stand where the old ones did, and the rest of the file is untouched', () => {
  expect(withWindows(office, 'floor.2', [nights])).toBe(
    office.replace('days = "mon"', 'days = "mon-fri, sun"\nfrom = "18:00"\nto = "07:30"'),
  );
  expect(withWindows(builtInPolicyText, 'new', [nights])).toContain(builtInPolicyText);
});

test('an empty list opens the whole week, and no list goes back to [default]', () => {
  const windowsOf = (windows) => rulesFor(parsePolicy(withWindows(office, 'sales', windows)), ['sales']).windows;
  expect(windowsOf([])).toEqual([]);
  expect(windowsOf(undefined)).toEqual(parsePolicy(office).default.windows);
  expect(withWindows('[[default.window]]', undefined, undefined)).toBe('[default]\n');
});

test('what cannot be written is refused', () => {
  expect(() => withWindows('[pool]\na = { cores = 1, window = [] }', 'a', [nights])).toThrow('[pool.a]');
  expect(() => withWindows(office, 'a]\n[fleet', [nights])).toThrow("not a pool's name");
  expect(() => withWindows(office, 'sales', [{ ...nights, toMinute: 1080 }])).toThrow('closes as it opens');
});

test('after any edits, the windows read back as given and nothing else has changed', async () => {
  const window = fc
    .record(
      {
        days: fc.subarray([0, 1, 2, 3, 4, 5, 6], { minLength: 1 }),
        fromMinute: fc.nat(1439),
        toMinute: fc.integer({ min: 1, max: 1440 }),
        idleAfterMs: fc.nat(86_400_000),
        cores: fc.oneof(fc.record({ percent: fc.nat(100) }), fc.record({ fixed: fc.nat(64) })),
      },
      { requiredKeys: ['days', 'fromMinute', 'toMinute'] },
    )
    .filter(({ fromMinute, toMinute }) => fromMinute !== toMinute);
  const edit = fc.tuple(fc.constantFrom(undefined, 'sales', 'floor.2', 'shitjë'), fc.array(window, { maxLength: 3 }));
  const property = fc.property(fc.constantFrom('\n', '\r\n'), fc.array(edit, { maxLength: 4 }), (lineEnd, edits) => {
    let text = office.replaceAll('\n', lineEnd);
    const expected = parsePolicy(office);
    for (const [pool, windows] of edits) {
      text = withWindows(text, pool, windows);
      if (pool) expected.pools.set(pool, { ...rulesFor(expected, [pool]), windows });
      else expected.default = { ...expected.default, windows };
    }
    expect(parsePolicy(text)).toEqual(expected);
    expect(text.match(/#.*/g)).toEqual(office.match(/#.*/g));
  });
  await fc.assert(property, seeded(4, 300));
});
