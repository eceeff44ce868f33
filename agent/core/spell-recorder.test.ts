import { SpellCounts } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { SpellRecorder, Tally } from './spell-recorder.ts';

const monday = Date.UTC(2030, 0, 7);
const minuteMs = 60_000;
const day = 1440;

/** Shows a recorder each state for so many minutes, and gives what it then reports. It restarts after each. */
function record(timezone, ...stretches) {
  let recorder = new SpellRecorder(undefined);
  let minute = 0;
  for (const [state, minutes] of stretches) {
    for (let into = 1; into <= minutes; into++, minute++) {
      const presence = state === 'away' ? { idleMs: into * minuteMs } : state === 'typing' ? { idleMs: 0 } : state;
      if (state !== 'off') recorder.observe(presence, monday + minute * minuteMs, timezone);
    }
    recorder = new SpellRecorder(Tally.parse(JSON.parse(JSON.stringify(recorder.tally))));
  }
  return SpellCounts.optional().parse(recorder.takeCounts(4, timezone));
}

test('a spell ends with a return, a film, a fault or a shutdown', () => {
  const [film, fault] = [{ inUse: 'a film' }, { inUse: 'no helper', fault: true }];
  const spell = [
    ['typing', 11],
    ['away', 29],
  ];
  const counts = record(
    'UTC',
    ...spell,
    ['typing', 20],
    ...spell,
    [film, 20],
    ...spell,
    [fault, 20],
    ...spell,
    ['off', 600],
    ['typing', 1],
  );
  expect(counts).toMatchObject({ firstHour: 0, hours: 12, cores: 4 });
  expect(
    counts.cells
      .filter(({ minutes, spells }) => minutes / spells > 20)
      .map(({ hour, returns, minutes, startMinutes }) => [hour, returns, minutes, startMinutes]),
  ).toEqual([
    [0, 1, 30, 10],
    [1, 1, 30, 10],
    [2, 0, 30, 10],
    [3, 0, 29, 10],
  ]);
});

test('nothing is reported before twelve hours have passed', () => {
  expect(record('UTC', ['typing', 60], ['away', 600], ['typing', 60])).toBeUndefined();
});

test('a spell is cut where a report ends, and its rest says how long the PC had been idle', () => {
  const film = { inUse: 'a film' };
  expect(record('UTC', [film, 11 * 60 + 1], ['away', 60], [film, 12 * 60])).toMatchObject({
    hours: 24,
    cells: [
      { hour: 11, startMinutes: 0, minutes: 60, returns: 0 },
      { hour: 12, startMinutes: 0, minutes: 1, earlierMinutes: 60, returns: 1 },
    ],
  });
});

test('a spell stays whole where the idle time and the clock drift apart a little', () => {
  const recorder = new SpellRecorder(undefined);
  for (let minute = 0; minute <= 720; minute++) {
    const presence = minute < 600 ? { idleMs: minute * minuteMs - (minute > 300 ? 5 : 0) } : { inUse: 'a film' };
    recorder.observe(presence, monday + minute * minuteMs, 'UTC');
  }
  expect(recorder.takeCounts(4, 'UTC').cells).toMatchObject([{ hour: 0, minutes: 600, returns: 1 }]);
});

test("hours are the zone's own, and a PC that nobody uses is counted too", () => {
  expect(record('Asia/Kolkata', [{ idleMs: Infinity }, day])).toMatchObject({
    firstHour: 5,
    hours: 24,
    cells: [
      { hour: 5, startMinutes: 30, minutes: 690, earlierMinutes: 7 * day, returns: 0 },
      { hour: 17, startMinutes: 0, minutes: 720, earlierMinutes: 7 * day, returns: 0 },
    ],
  });
});

test('a tally that release 0.1.0 saved is reported', () => {
  const lunch = { hour: 12, lengthClass: 42, spells: 1, returns: 1, minutes: 60, startMinutes: 5 };
  const [sinceMs, seenMs] = [17, 20].map((hour) => monday + hour * 60 * minuteMs);
  const saved = { fromMs: monday, seenMs, open: { sinceMs, isWhole: true }, cells: [[12, lunch]] };
  const recorder = new SpellRecorder(Tally.parse(saved));
  recorder.observe({ idleMs: 0 }, monday + day * minuteMs, 'UTC');
  expect(recorder.takeCounts(4, 'UTC')).toMatchObject({ hours: 24, cells: [lunch, { hour: 17, minutes: 180 }] });
});
