import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parsePolicy, periodAt } from './index.ts';

const minuteMs = 60_000;
const rulesOf = (lines) => parsePolicy(`[default]\n${lines}`).default;
const at = (rules, time, timezone = 'UTC') => periodAt(rules, { timezone }, Date.parse(time));

/** The open stretches of the twelve hours from `start`, in UTC. */
function openStretches(from, to, start) {
  const rules = rulesOf(`timezone = "Europe/Tirane"\nwindow = [{ from = "${from}", to = "${to}" }]`);
  const minutes = Array.from({ length: 720 }, (_, minute) => Date.parse(start) + minute * minuteMs);
  const open = minutes
    .map((ms) => (periodAt(rules, { timezone: 'UTC' }, ms).opening === 'closed' ? '.' : '#'))
    .join('');
  const clock = (minute) => new Date(minutes[minute]).toISOString().slice(11, 16);
  return [...open.matchAll(/#+/g)].map(({ 0: run, index }) => `${clock(index)}-${clock(index + run.length)}`);
}

describe('the night when clocks go from 02:00 to 03:00, at 01:00 UTC', () => {
  test.each([
    ['22:00', '06:00', ['21:00-04:00']],
    ['02:30', '06:00', ['01:00-04:00']],
    ['22:00', '02:30', ['21:00-01:00']],
    ['02:10', '02:50', []],
  ])('%s to %s', (from, to, open) => expect(openStretches(from, to, '2027-03-27T20:00Z')).toEqual(open));

  test('the reason names the time at which it really opens', () => {
    const rules = rulesOf('window = [{ from = "02:30", to = "06:00" }]');
    expect(at(rules, '2027-03-28T00:00Z', 'Europe/Tirane').reason).toBe('outside its window until 03:00');
  });
});

describe('the night when clocks go from 03:00 back to 02:00, at 01:00 UTC', () => {
  test.each([
    ['22:00', '06:00', ['20:00-05:00']],
    ['02:30', '06:00', ['00:30-01:00', '01:30-05:00']],
    ['22:00', '02:30', ['20:00-00:30', '01:00-01:30']],
    ['02:10', '02:50', ['00:10-00:50', '01:10-01:50']],
  ])('%s to %s', (from, to, open) => expect(openStretches(from, to, '2027-10-30T19:00Z')).toEqual(open));
});

describe('reasons', () => {
  const nights = 'window = [{ days = "mon-fri", from = "18:00", to = "07:30" }]';

  test.each([
    ['', '2027-01-04T09:00Z', 'outside its window until 18:00'],
    ['', '2027-01-09T09:00Z', 'outside its window until Mon 18:00'],
    ['holidays = 2027-01-10', '2027-01-09T09:00Z', 'outside its window until Sun 00:00'],
    ['timezone = "Asia/Tokyo"', '2027-01-04T01:00Z', 'outside its window until 18:00 (Asia/Tokyo)'],
    ['blackout = 2027-01-04', '2027-01-04T19:00Z', 'a blackout date, closed until Tue 00:00'],
    ['blackout = "2027-01-04..2027-01-17"', '2027-01-04T19:00Z', 'a blackout date, closed until 2027-01-18 18:00'],
    ['blackout = "2027-01-04..9999-01-01"', '2027-01-04T19:00Z', 'a blackout date, closed'],
  ])('%s at %s', (line, time, reason) => expect(at(rulesOf(`${nights}\n${line}`), time).reason).toBe(reason));

  test('a PC whose own zone is unknown stays closed, unless the policy names one', () => {
    expect(at(rulesOf(nights), '2027-01-04T19:00Z', 'Etc/Unknown').reason).toMatch(/set timezone/);
    expect(at(rulesOf(`${nights}\ntimezone = "UTC"`), '2027-01-04T19:00Z', 'Etc/Unknown').reason).toBe('');
  });
});

test('PCs in different zones share one set of rules', () => {
  const rules = rulesOf('window = [{ from = "18:00", to = "20:00" }]');
  const open = ['UTC', 'Asia/Tokyo', 'UTC'].map((zone) => at(rules, '2027-01-04T19:00Z', zone).opening !== 'closed');
  expect(open).toEqual([true, false, true]);
});

test('any windows and dates agree with a week painted minute by minute and read through Intl', async () => {
  const names = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
  const time = (minute) => new Date(minute * minuteMs).toISOString().slice(11, 16);
  const shifts = [
    ['Europe/Tirane', '2027-03-28T01:00Z'],
    ['Europe/Tirane', '2027-10-31T01:00Z'],
    ['America/Santiago', '2026-04-05T03:00Z'], // back across midnight
    ['America/Santiago', '2026-09-06T04:00Z'], // a day with no midnight
    ['Australia/Lord_Howe', '2027-04-03T15:00Z'], // by half an hour
    ['Asia/Kathmandu', '2027-12-31T18:15Z'],
  ].map(([timeZone, shift]) => {
    const digits = { month: '2-digit', day: '2-digit', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
    const format = new Intl.DateTimeFormat('en-US', { timeZone, weekday: 'short', year: 'numeric', ...digits });
    const moments = Array.from({ length: 4 * 1440 }, (_, step) => {
      const ms = Date.parse(shift) + (step - 2 * 1440) * minuteMs;
      const part = Object.fromEntries(format.formatToParts(ms).map(({ type, value }) => [type, value]));
      const weekMinute = names.indexOf(part.weekday) * 1440 + Number(part.hour) * 60 + Number(part.minute);
      return { ms, weekMinute, date: `${part.year}-${part.month}-${part.day}` };
    });
    return { timeZone, moments };
  });
  const windows = fc.record({
    days: fc.subarray(names, { minLength: 1 }),
    from: fc.oneof(fc.nat(1439), fc.nat(200)),
    minutes: fc.integer({ min: 1, max: 1439 }),
    cores: fc.nat(5),
  });
  const dates = fc.array(fc.nat(3), { maxLength: 2 });

  const agrees = ({ timeZone, moments }, windows, holidayPicks, blackoutPicks) => {
    const [holidays, blackouts] = [holidayPicks, blackoutPicks].map((picks) =>
      picks.map((pick) => moments[pick * 1440].date),
    );
    const tables = windows.map(
      ({ days, from, minutes, cores }) =>
        `[[default.window]]\ndays = "${days.join()}"\nfrom = "${time(from)}"\nto = "${time(from + minutes)}"\ncores = ${cores}`,
    );
    const rules = rulesOf(`holidays = [${holidays.join()}]\nblackout = [${blackouts.join()}]\n${tables.join('\n')}`);

    const week = Array(7 * 1440).fill(windows.length === 0 ? 'all' : undefined);
    for (const { days, from, minutes, cores } of windows) {
      for (const day of days) {
        for (let step = 0; step < minutes; step++)
          week[(names.indexOf(day) * 1440 + from + step) % week.length] = cores || 'closed';
      }
    }
    const expected = moments.map(({ date, weekMinute }) =>
      blackouts.includes(date) ? 'blackout' : (week[weekMinute] ?? (holidays.includes(date) ? 'all' : 'closed')),
    );
    const ask = (ms) => periodAt(rules, { timezone: timeZone }, ms);
    const summary = ({ opening }) => (typeof opening === 'string' ? opening : (opening.cores?.fixed ?? 'all'));
    const periods = moments.map(({ ms }) => ask(ms));
    expect(periods.map(summary).join()).toBe(expected.join());

    // Backwards, as after a corrected clock, and in the last millisecond of a minute.
    let opensAt;
    for (let step = moments.length - 1; step >= 0; step--) {
      if (step % 97 === 0) expect(summary(ask(moments[step].ms + minuteMs - 1))).toBe(expected[step]);
      if (expected[step] !== 'closed' && expected[step] !== 'blackout') opensAt = moments[step];
      else if (opensAt && periods[step] !== periods[step - 1])
        expect(periods[step].reason.slice(-5)).toBe(time(opensAt.weekMinute));
    }
  };
  await fc.assert(fc.property(fc.constantFrom(...shifts), fc.array(windows, { maxLength: 5 }), dates, dates, agrees), {
    seed: 2,
    numRuns: 300,
  });
}, 60_000);
