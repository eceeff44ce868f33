import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import {
  anyTable,
  anyTimes,
  anyWindow,
  closed,
  everyDay,
  inWords,
  minutesIn,
  minutesUnder,
} from '../../../test/support/weeks.ts';
import { openingOn } from './calendar.ts';
import { builtInPolicyText, parsePolicy, rulesFor, withWindows } from './index.ts';
import { noTime, weekOf, windowsOf } from './week.ts';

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
  expect(() => parsePolicy(withWindows(office, 'a]\n[fleet', [nights]))).toThrow("not a pool's name");
  const many = Array.from({ length: 101 }, (_, at) => ({ days: [0], fromMinute: 2 * at, toMinute: 2 * at + 1 }));
  expect(() => withWindows(office, 'sales', many)).toThrow('more than the 100 windows');
});

const commented = `[pool.sales]
holidays = ["2030-12-25"]

# Nights
[[pool.sales.window]]
days = "weekdays" # not Fridays in summer
from = "6pm"
to   = "7:30am"   # the cleaners come

# The weekend
[[pool.sales.window]] # all day
days = "weekends"
`;
const at = (days: number[], from: number, to: number) => ({ days, fromMinute: 60 * from, toMinute: 60 * to });
const open = (text: string, times, setting = {}) => withWindows(text, 'sales', [{ ...times, ...setting }], [times]);
const close = (text: string, times) => withWindows(text, 'sales', [noTime], [times]);

test('a window that is touched keeps its comments, and changes only the values that must', () => {
  expect(open(commented, at([0, 1, 2, 3, 4], 17, 18))).toBe(commented.replace('"6pm"', '"17:00"'));
  expect(open(commented, at([5, 6], 0, 24), { cores: { percent: 50 } })).toBe(`${commented}cores = "50%"\n`);
  expect(close(commented, at([2], 0, 7.5))).toBe(
    commented
      .replace('"weekdays"', '"mon, wed-fri"')
      .replace('# The weekend', '[[pool.sales.window]]\ndays = "tue"\nfrom = "18:00"\nto = "24:00"\n\n$&'),
  );
});

test('a window with a comment takes in nothing from a change elsewhere', () => {
  const morning = '# Morning\n[[pool.sales.window]]\ndays = "sat"\nto = "12:00"\nfrom = "00:00"\n';
  expect(close(`[[pool.sales.window]]\ndays = "mon, sat"\n\n${morning}`, at([0], 0, 12))).toContain(morning);
  expect(open(commented, at([5], 18, 7.5), { cores: { fixed: 1 } })).toContain(commented);
});

test('opening the whole week keeps a comment on a window that it does not touch', () => {
  const lunch = '# Lunch\n[[default.window]]\ndays = "sun"\nfrom = "12:00"\nto = "13:00"\n';
  expect(withWindows(`${lunch}\n[[default.window]]\ndays = "weekends"\n`, undefined, [])).toContain(lunch);
});

test('a window that is closed takes its own comments with it, and no others', () => {
  expect(close(commented, at([5, 6], 0, 24))).not.toMatch(/weekend|all day/);
  expect(withWindows(commented, 'sales', [at([5, 6], 0, 24)])).toBe(commented.replace(/# Nights[^]*come\n\n/, ''));
  expect(withWindows('# Ask first\n[[default.window]]\ndays = "mon"\n[fleet]\n', undefined, undefined)).toBe(
    '# Ask first\n\n[fleet]\n',
  );
});

test('nights that are drawn one by one become one window, and a week has as few as a person would write', () => {
  const text = [0, 1, 2].reduce((text, day) => open(text, at([day], 18, 7)), close('[default]\n', at(everyDay, 0, 24)));
  expect(text).toBe('[default]\n\n[[pool.sales.window]]\ndays = "mon-wed"\nfrom = "18:00"\nto = "07:00"\n');
  const weekend = at([5, 6], 0, 24);
  expect(windowsOf(weekOf([at(everyDay, 18, 7.5), weekend]))).toEqual([nights, weekend]);
});

test("closing a pool's last window leaves its holidays open", () => {
  const rules = parsePolicy(close(commented, at(everyDay, 0, 24))).pools.get('sales')!;
  const christmas = Date.parse('2030-12-25') / 86_400_000;
  for (const minute of [0, 720, 1439]) {
    expect(openingOn(rules, christmas, minute)).toMatchObject({ toMinute: 1440 });
    expect(openingOn(rules, christmas + 1, minute)).toBe('closed');
  }
});

test.each([
  [
    'window = { days = "mon" } # why',
    'window = [{ days = "mon" }, { days = "wed", from = "09:00", to = "10:00" }] # why',
  ],
  ['window = [ {days="mon"} ]', 'window = [ {days="mon"}, { days = "wed", from = "09:00", to = "10:00" } ]'],
  [
    'window = [ # all\n  {days="mon"} # a, b\n]',
    '{days="mon"}, # a, b\n  { days = "wed", from = "09:00", to = "10:00" }\n]',
  ],
  ['window.days = "mon"', '[[pool.sales.window]]\ndays = "mon"'],
  ['[pool.sales.window]\ndays = "Monday"', '[[pool.sales.window]]\ndays = "Monday"'],
])('a window is added to %j', (written, result) => {
  expect(open(`[pool.sales]\n${written}\n`, at([2], 9, 10))).toContain(result);
});

test('a week means the same after it is written as windows', async () => {
  const property = fc.property(fc.array(anyWindow, { maxLength: 5 }), (windows) => {
    expect(inWords(minutesUnder(windowsOf(weekOf(windows))))).toEqual(inWords(minutesUnder(windows)));
  });
  await fc.assert(property, seeded(1, 60));
});

test('edits change the minutes that they name, and no other minute, pool or text', async () => {
  const edit = fc.oneof(
    fc.record({ windows: fc.array(anyWindow, { maxLength: 3 }) }),
    fc.record({ windows: fc.constant([noTime]), only: anyTimes.map((times) => [times]) }),
    anyWindow.map((window) => ({ windows: [window], only: [window] })),
  );
  const edits = fc.array(edit, { minLength: 1, maxLength: 3 });
  const tables = [anyTable('default'), anyTable('pool.sales'), anyTable('pool."floor.2"')] as const;
  const property = fc.property(...tables, edits, fc.constantFrom('\n', '\r\n'), (before, sales, after, edits, end) => {
    const source = (before.text + sales.text + after.text).replaceAll('\n', end);
    let [text, expected] = [source, minutesIn(source, 'sales')];
    const touched = new Set<number>();
    for (const { windows, only } of edits) {
      text = withWindows(text, 'sales', windows, only);
      const [drawn, named] = [minutesUnder(windows), minutesUnder(only ?? [])];
      expected = expected.map((meaning, at) => {
        if (named[at] === closed || drawn[at] === meaning) return meaning;
        for (const near of [10_079, 0, 1]) touched.add((at + near) % 10_080);
        return drawn[at]!;
      });
    }
    expect(inWords(minutesIn(text, 'sales'))).toEqual(inWords(expected));
    expect(text.replaceAll(end, '')).not.toMatch(/[\r\n]/);
    const plain = text.replaceAll(end, '\n');
    for (const kept of [before.text, after.text, 'idle_after = "7m" # of pool.sales'])
      expect(plain).toContain(kept.trim());
    if (sales.form === 'plain tables') return;
    for (const [index, window] of sales.windows.entries()) {
      const isTouched = minutesUnder([window]).some((meaning, at) => meaning !== closed && touched.has(at));
      if (!isTouched) expect(plain).toContain(sales.texts[index]);
      // Its two comments stay or go together, and no other window comes between them.
      const pair = new RegExp(
        `# above pool.sales ${index}\\n(\\[\\[.*\\]\\])?(?:(?!\\[\\[)[^#])*# beside pool.sales ${index}`,
      );
      if (plain.includes(`pool.sales ${index}`)) expect(plain).toMatch(pair);
    }
  });
  await fc.assert(property, seeded(4, 100));
});
