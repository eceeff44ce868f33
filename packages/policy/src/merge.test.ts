import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { anyTable, anyTimes, anyWindow, everyDay, inWords, minutesIn } from '../../../test/support/weeks.ts';
import { builtInPolicyText, mergePolicies, parsePolicy, withWindows } from './index.ts';
import { noTime } from './week.ts';

const at = (days: number[], from: number, to: number) => ({ days, fromMinute: 60 * from, toMinute: 60 * to });
const close = (text: string, pool: string | undefined, times) => withWindows(text, pool, [noTime], [times]);
const merge = (base: string, mine: string, theirs: string) => mergePolicies({ base, mine, theirs });

const office = `[default]
idle_after = "5m" # agreed
cores = 4

# Nights
[[default.window]]
from = "18:00"
to = "07:30"

# Weekends
[[default.window]]
days = "weekends"

[pool.lab]
network = true
`;

test('two closings in one pool are both kept, with the comments', async () => {
  const [wednesday, saturday] = [at([2], 0, 7.5), at([5], 9, 13)];
  const theirs = close(office, undefined, wednesday);
  expect(await merge(office, close(office, undefined, saturday), theirs)).toEqual({
    text: close(theirs, undefined, saturday),
    clashes: [],
  });
});

test('strokes in two new pools are both kept', async () => {
  const [mine, theirs] = [close(office, 'a', at([5], 0, 24)), close(office, 'b', at([6], 0, 24))];
  const { text, clashes } = await merge(office, mine, theirs);
  expect([minutesIn(text, 'a'), minutesIn(text, 'b'), clashes]).toEqual([
    minutesIn(mine, 'a'),
    minutesIn(theirs, 'b'),
    [],
  ]);
});

test("a pool that I draw on keeps their change to the default's week, unless I only set it apart", async () => {
  const theirs = close(office, undefined, at([6], 0, 24));
  const drawn = await merge(office, close(office, 'lab', at([5], 0, 24)), theirs);
  expect(inWords(minutesIn(drawn.text, 'lab')).at(-1)).toBe('Sat 00:00 closed');
  const setApart = withWindows(office, 'lab', parsePolicy(office).default.windows);
  expect(minutesIn((await merge(office, setApart, theirs)).text, 'lab')).toEqual(minutesIn(office));
});

test('settings merge by their keys, however near their lines are', async () => {
  const mine = office.replace('"5m"', '"9m"').replace('network = true', '# Mine\nsandbox = "basic"\n$&');
  const theirs = office
    .replace('# agreed', '# agreed again')
    .replace('cores = 4\n', '')
    .replace('[pool.lab]', '$&\ncores = 1');
  expect(await merge(office.replaceAll('\n', '\r\n'), mine, theirs)).toEqual({
    text: theirs.replace('"5m"', '"9m"').replace('cores = 1', '# Mine\nsandbox = "basic"\n$&'),
    clashes: [],
  });
});

test('a setting stays in its table when they begin another above it', async () => {
  const theirs = builtInPolicyText.replace('# [pool.sales]\n# timezone', '[pool.sales]\ntimezone');
  const { text } = await merge(builtInPolicyText, `${builtInPolicyText}wake_on_lan = true\n`, theirs);
  const policy = parsePolicy(text);
  expect([policy.default.wakeOnLan, policy.pools.get('sales')!.timezone]).toEqual([true, 'Europe/Tirane']);
});

test('what both changed is named, and is mine; the rest of theirs stays', async () => {
  const brush = (text: string, percent: number) =>
    withWindows(text, undefined, [{ ...at(everyDay, 0, 24), cores: { percent } }], [at([6], 9, 10)]);
  const mine = brush(office.replace('cores = 4', 'cores = 1').replace('true', 'false'), 25);
  const theirs = brush(
    office
      .replace('cores = 4', 'cores = 2')
      .replace('"5m"', '"9m"')
      .replace(/\n\[pool.lab[^]*/, ''),
    50,
  );
  const { text, clashes } = await merge(office, mine, theirs);
  expect(clashes).toEqual(['the windows of [default], from Sun 09:00', 'cores in [default]', 'network in [pool.lab]']);
  expect(parsePolicy(text)).toEqual(parsePolicy(mine.replace('"5m"', '"9m"')));
});

test('lists of dates and programs merge by their entries, with the comments', async () => {
  const base = `[default]
holidays = [
  2030-01-01, # New Year
  "2030-12-24..2030-12-26",
  2030-12-31,
]
blocking_programs = ["a #b", 'c'] # ours
`;
  const mine = base.replace('  "2030-12-24', '  # May Day\n  2030-05-01,\n$&').replace(`, 'c'`, ', "d"');
  const theirs = base.replace('  2030-12-31,', '  2031-01-01 # the next').replace(`'c'`, `"c", "d", "e"`);
  expect(await merge(base, mine, theirs)).toEqual({
    text: theirs.replace('  "2030-12-24', '  # May Day\n  2030-05-01,\n$&').replace(`"c", `, ''),
    clashes: [],
  });
  const [shorter, longer] = ['12-25"', '12-27"'].map((end) => base.replace('12-26"', end));
  expect(await merge(base, shorter, longer)).toEqual({ text: shorter, clashes: ['holidays in [default]'] });

  const first = (list: string) => `[default]\nblackout = ${list}\n`;
  for (const empty of ['[default]\n', first('[]')])
    expect(await merge(empty, first('2030-01-01'), first('[2030-02-02]'))).toEqual({
      text: first('[2030-01-01, 2030-02-02]'),
      clashes: [],
    });
  // A pool's first list replaces that of [default], so what one leaves out of it may be meant.
  const inLab = (list: string) => `${base}[pool.lab]\nholidays = ${list}\n`;
  expect((await merge(base, inLab('[]'), inLab('[2030-01-01]'))).clashes).toEqual(['holidays in [pool.lab]']);
});

test('a date is kept where both kept it or one added it, however the lists are laid out', async () => {
  const days = [1, 2, 3, 4, 5];
  const layouts = [
    (dates: string[]) => `[${dates.join()}] # ours`,
    (dates: string[]) => `[ # ours\n${dates.map((date) => `  '${date}', # on ${date}, ]\n`).join('')}]`,
  ];
  const side = fc.tuple(fc.subarray(days), fc.constantFrom(...layouts));
  const property = fc.asyncProperty(fc.tuple(side, side, side), async (sides) => {
    const texts = sides.map(
      ([own, write]) => `[default]\nblackout = ${write(own.map((day) => `1970-01-0${day + 1}`))}`,
    );
    const { text, clashes } = await merge(...texts);
    const [base, mine, theirs] = sides.map(([own]) => new Set(own));
    const merged = parsePolicy(text).default.blackouts.map(({ firstDay }) => firstDay);
    const both = mine.intersection(theirs).union(mine.union(theirs).difference(base));
    expect(merged.sort((a, b) => a - b)).toEqual(days.filter((day) => (clashes.length > 0 ? mine : both).has(day)));
    if (base.isSubsetOf(mine.union(theirs))) expect(clashes).toEqual([]);
  });
  await fc.assert(property, seeded(4, 100));
});

test('a new comment on a window is never lost unannounced', async () => {
  const mine = office.replace('# Nights', '# My nights');
  const theirs = close(office, undefined, at([5], 9, 13));
  expect(await merge(office, mine, theirs)).toEqual({ text: theirs.replace('# Nights', '# My nights'), clashes: [] });
  const { clashes } = await merge(office, mine, office.replace('# Weekends', '# Their weekends'));
  expect(clashes).toEqual(['the comments on the windows of [default]']);
});

test('changes that cannot stand together are refused', async () => {
  await expect(merge('[fleet]\n', 'pool.a = { cores = 1 }\n[fleet]\n', '[fleet]\n[pool.a]\n')).rejects.toThrow(
    'together',
  );
});

test('each minute and setting is mine where I changed it and otherwise theirs, and every clash is told', async () => {
  const pools = ['a', 'b', 'new'];
  const stroke = fc.oneof(
    anyTimes.map((times) => [[noTime], [times]]),
    anyWindow.map((window) => [[window], [window]]),
  );
  const side = fc.record({
    strokes: fc.array(fc.tuple(fc.constantFrom('a', ...pools), stroke), { maxLength: 3 }),
    idleAfter: fc.constantFrom(7, 7, 8, 9),
  });
  const tables = [anyTable('default'), anyTable('pool.a'), anyTable('pool.b')] as const;
  const property = fc.asyncProperty(...tables, side, side, async (shared, a, b, my, their) => {
    const base = shared.text + a.text + b.text;
    const [mine, theirs] = [my, their].map(({ strokes, idleAfter }) =>
      strokes.reduce(
        (text, [pool, change]) => withWindows(text, pool, ...change),
        base.replace('"7m" # of pool.a', `"${idleAfter}m" # of pool.a`),
      ),
    );
    const { text, clashes } = await merge(base, mine, theirs);
    const clash = (was, one, other) => one !== was && other !== was && one !== other;
    for (const pool of pools) {
      const [was, one, other] = [base, mine, theirs].map((side) => minutesIn(side, pool));
      const expected = one.map((meaning, at) => (meaning === was[at] ? other[at] : meaning));
      expect(inWords(minutesIn(text, pool))).toEqual(inWords(expected));
      expect(clashes.join().includes(`windows of [pool.${pool}]`)).toBe(
        was.some((_, at) => clash(was[at], one[at], other[at])),
      );
    }
    expect(text).toContain(`"${my.idleAfter === 7 ? their.idleAfter : my.idleAfter}m" # of pool.a`);
    expect(clashes.includes('idle_after in [pool.a]')).toBe(clash(7, my.idleAfter, their.idleAfter));
    expect(text).toContain(shared.text.trim());
    if (theirs === base) expect(text).toBe(mine);
    if (mine === base) expect(text).toBe(theirs);
  });
  await fc.assert(property, seeded(2, 80));
});
