import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../../../test/support/seeded.ts';
import { describeOpenHours } from '../describe.ts';
import { parsePolicy } from '../parse.ts';
import { forecastDays, forecastUsual, sumOf } from './forecast.ts';
import { IdleHistory, sightingsIn } from './history.ts';
import { forecastHalfHours, proposeWindows } from './propose.ts';

/** In a week with no change of the clocks. */
const monday = Date.UTC(2030, 0, 7, 12);
const about = (value: number) => expect.closeTo(value, 1);
const rulesOf = (text: string) => parsePolicy(`[default]\nidle_after = "0s"\n${text}`).default;
const window = (from: string, to: string, more = '') => `[[default.window]]\nfrom = "${from}"\nto = "${to}"\n${more}\n`;

/** A week's report from a PC whose person is there at these hours of the week. */
function reportOf(cores: number, visits: number[][]) {
  const cells = visits.map(([, leaves], place) => ({
    hour: Math.floor(leaves),
    startMinutes: Math.round(60 * (leaves % 1)),
    minutes: Math.round(60 * ((visits[place + 1]?.[0] ?? visits[0][0] + 168) - leaves)),
    lengthClass: 0,
    spells: 1,
    returns: 1,
  }));
  return sightingsIn({ firstHour: 0, hours: 168, cores, cells });
}

function onDays(days: number[], ...spans: number[][]) {
  return days.flatMap((day) => spans.map((span) => span.map((hour) => 24 * day + hour)));
}
const workdays = [0, 1, 2, 3, 4];
const nineToFive = onDays(workdays, [9, 17]);

function officeOf(pcs: [cores: number, visits: number[][]][], timezone = 'UTC') {
  const [history, byCores] = [new IdleHistory(), new Map()];
  for (const [cores, visits] of pcs) {
    history.add(reportOf(cores, visits), { isBlurred: false });
    byCores.set(cores, (byCores.get(cores) ?? 0) + 1);
  }
  return { timezone, byCores, history };
}

function forecast(text: string, pcs, days = 7) {
  const rules = rulesOf(text);
  return sumOf(forecastDays(rules, pcs, { epochMs: monday, days, daysOff: rules.holidays }));
}

describe('a forecast', () => {
  const office = officeOf([[4, nineToFive]]);

  test.each([
    ['"100%"', 4, 12],
    ['8', 4, 8],
    ['2', 2, 2],
    ['"50%"', 2, 6],
    ['0', 0, 0],
  ])('gives each PC its own cores and its own idle time, with cores = %s', (cores, small, large) => {
    const mixed = officeOf([
      [4, nineToFive],
      [4, nineToFive],
      [12, onDays([0], [9, 17])],
    ]);
    expect(forecast(`cores = ${cores}`, mixed).coreHours).toEqual(about(2 * small * 128 + large * 160));
  });

  test.each([
    ['08:30', 0],
    ['08:55', 0],
    ['09:00', 0],
    ['09:05', 5],
    ['09:30', 5],
  ])('counts the returns at 09:00 where nights end at %s', (to, returns) => {
    expect(forecast(window('18:00', to), office).returnsToWork).toEqual(about(returns));
  });

  test('waits for idle_after, also where that outlasts lunch', () => {
    const lunching = officeOf([[1, onDays(workdays, [9, 12], [12.5, 17])]]);
    const waiting = (wait: string) => forecast(`[[default.window]]\nidle_after = "${wait}"`, lunching);
    expect(waiting('15m')).toEqual({ coreHours: about(128), returnsToWork: about(10) });
    expect(waiting('1h')).toEqual({ coreHours: about(123), returnsToWork: about(5) });
    expect(waiting('1d')).toEqual({ coreHours: about(40), returnsToWork: about(1) });
  });

  test("reads windows in the pool's zone, and follows its clocks through the year", () => {
    const teatime = (zone: string) => `timezone = "${zone}"\n${window('17:00', '18:00')}`;
    expect(forecast(teatime('Asia/Kathmandu'), office).coreHours).toEqual(about(4 * 2));
    expect(forecast(teatime('Europe/London'), office).coreHours).toEqual(about(4 * 7));
    // In the 30 weeks of summer time, that hour is the last of the working day.
    expect(forecast(teatime('Europe/London'), office, 364).coreHours).toEqual(about(4 * (364 - 5 * 30)));
  });

  test('takes a holiday for a Sunday, and a blackout for nothing', () => {
    const nights = window('18:00', '09:30');
    const [usual, weekday] = [forecast(nights, office).coreHours, 4 * 15];
    expect(forecast(`holidays = [2030-01-09]\n${nights}`, office)).toEqual({
      coreHours: about(usual - weekday + 4 * 24),
      returnsToWork: about(4),
    });
    expect(forecast(`blackout = [2030-01-09]\n${nights}`, office)).toEqual({
      coreHours: about(usual - weekday),
      returnsToWork: about(4),
    });
  });

  test('gives a server its cores at any hour, but for a blackout', () => {
    const servers = { timezone: 'UTC', byCores: new Map([[16, 2]]), history: 'dedicated' };
    const policy = `cores = 8\nblackout = [2030-01-09]\n${window('18:00', '19:00', 'cores = 1')}`;
    expect(forecast(policy, servers)).toEqual({ coreHours: 2 * 8 * 6 * 24, returnsToWork: 0 });
  });
});

describe('a history', () => {
  const stored = (visits: number[][], isBlurred: boolean) => {
    const history = new IdleHistory();
    history.add(reportOf(4, visits), { isBlurred });
    return JSON.parse(JSON.stringify(history));
  };

  test('that is blurred is the same whichever day somebody came late', () => {
    const lateOn = (late: number) => workdays.flatMap((day) => onDays([day], [day === late ? 11 : 9, 17]));
    const differs = (one, other) =>
      Object.keys(one).some((table) => one[table].some((sum, place) => Math.abs(sum - other[table][place]) > 0.001));
    expect(differs(stored(lateOn(0), false), stored(lateOn(3), false))).toBe(true);
    for (const day of [1, 2, 4]) expect(differs(stored(lateOn(0), true), stored(lateOn(day), true))).toBe(false);
  });

  test('that is blurred shows no hour until all its like days are in', () => {
    const history = new IdleHistory();
    const addDay = (day: number) =>
      history.add(sightingsIn({ firstHour: 24 * day, hours: 24, cores: 4, cells: [] }), { isBlurred: true });
    for (const day of [0, 1, 2, 3]) addDay(day);
    expect([history.hoursKnown, history.knows(600)]).toEqual([96, false]);
    addDay(4);
    expect([history.hoursKnown, history.knows(600)]).toEqual([120, true]);
  });

  test('follows a change of habit', () => {
    const { history } = officeOf([]);
    for (let week = 0; week < 100; week++) {
      history.add(reportOf(4, week < 80 ? nineToFive : onDays(workdays, [7, 15])), { isBlurred: false });
      history.fadeTo(8);
    }
    expect(history.between(7 * 60, 8 * 60, 0).returns).toBeGreaterThan(0.9);
  });

  test('takes no more idle time from a report than it could hold', () => {
    const cell = { hour: 0, lengthClass: 0, spells: 1, returns: 1, minutes: 5000, startMinutes: 0 };
    expect(sightingsIn({ firstHour: 0, hours: 12, cores: 4, cells: Array(10_000).fill(cell) }).spells).toHaveLength(2);
  });
});

describe('a proposal', () => {
  function propose(pcs, returnsPerPc: number, text = '') {
    const rules = rulesOf(text);
    const count = [...pcs.byCores.values()].reduce((sum, each) => sum + each);
    const windows = proposeWindows(rules, forecastHalfHours(rules, pcs, monday), count, returnsPerPc);
    const hours = describeOpenHours({ ...rules, windows }).map(({ days, hours }) => `${days} ${hours}`);
    return { windows, hours, ...sumOf(forecastUsual({ ...rules, windows }, pcs, monday)) };
  }
  const lunching = (days: number[]) => officeOf([[4, onDays(days, [9, 12], [13, 17])]]);

  test('closes half an hour before people come, and opens when they have gone', () => {
    expect(propose(lunching(workdays), 1)).toMatchObject({
      hours: ['Mon-Fri 00:00-08:30, 17:00-24:00', 'Sat-Sun all day'],
      returnsToWork: 0,
    });
  });

  test('finds another working week, a night shift and a long break', () => {
    expect(propose(lunching([0, 1, 2, 3, 6]), 0).hours).toEqual([
      'Mon-Thu 00:00-08:30, 17:00-24:00',
      'Fri-Sat all day',
      'Sun 00:00-08:30, 17:00-24:00',
    ]);
    expect(propose(officeOf([[4, onDays(workdays, [8, 13], [17, 20])]]), 0).hours[0]).toBe(
      'Mon-Fri 00:00-07:30, 13:00-16:30, 20:00-24:00',
    );
    const nightShift = onDays(workdays, [21, 23], [23.5, 25], [25.5, 27], [27.5, 30]);
    expect(propose(officeOf([[4, nightShift]]), 0).hours[1]).toBe('Tue-Fri 06:00-20:30');
  });

  test("does not spend the week's interruptions on one day", () => {
    const looseFriday = onDays([4], [9, 9.25], [10.5, 10.75], [12, 12.25], [13.5, 13.75]);
    const office = officeOf([[4, [...onDays([0, 1, 2, 3], [9, 12], [13, 17]), ...looseFriday]]]);
    expect(propose(office, 5).hours.join()).toMatch(/Fri 00:00-08:30/);
  });

  test("is in the pool's zone", () => {
    expect(propose(lunching(workdays), 0, 'timezone = "Europe/Tirane"').hours[0]).toBe(
      'Mon-Fri 00:00-09:30, 18:00-24:00',
    );
  });

  test("keeps the backup's hole and the night's cores", () => {
    const policy = `cores = "25%"\n${window('19:00', '07:00', 'cores = "100%"')}${window('01:00', '02:15', 'cores = 0')}`;
    const { hours, windows } = propose(lunching(workdays), 0, policy);
    expect(hours).toEqual(['Mon-Fri 00:00-01:00, 02:15-08:30, 17:00-24:00', 'Sat-Sun 00:00-01:00, 02:15-24:00']);
    expect(windows).toContainEqual(expect.objectContaining({ fromMinute: 19 * 60, cores: { percent: 100 } }));
  });

  test('opens a pool that is shut all week', () => {
    expect(propose(lunching(workdays), 0, '[[default.window]]\ncores = 0').hours).toContain('Sat-Sun all day');
  });

  test('never interrupts more often than is allowed', async () => {
    const quarters = fc.uniqueArray(fc.nat(4 * 168 - 1), { minLength: 2, maxLength: 40 });
    const visits = quarters.map((all) => {
      const hours = all.toSorted((a, b) => a - b).map((quarter) => quarter / 4);
      return hours.flatMap((hour, place) => (place % 2 ? [[hours[place - 1], hour]] : []));
    });
    const people = fc.array(fc.tuple(fc.integer({ min: 1, max: 16 }), visits), { minLength: 1, maxLength: 4 });
    await fc.assert(
      fc.property(people, fc.constantFrom(0, 0.25, 1, 5), (pcs, allowed) => {
        expect(propose(officeOf(pcs), allowed).returnsToWork).toBeLessThanOrEqual(allowed * pcs.length + 0.001);
      }),
      seeded(1, 15),
    );
  });
});
