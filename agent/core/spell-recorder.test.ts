import { addSpells, decide, emptyHistory, parsePolicy, replay } from '@idlegrid/policy';
import { SpellCounts } from '@idlegrid/protocol';
import { describe, expect, test } from 'vitest';
import { SpellRecorder, Tally } from './spell-recorder.ts';

const monday = Date.UTC(2030, 0, 7);
const minuteMs = 60_000;
const day = 1440;
const week = 7 * day;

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
  return recorder.takeCounts(4, timezone);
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
  expect(counts).toMatchObject({ firstHour: 0, hours: 13, cores: 4 });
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

test('an hour is not reported while a spell that began in it goes on', () => {
  expect(record('UTC', [{ inUse: 'a film' }, 11 * 60], ['away', 2 * day])).toBeUndefined();
});

test("hours are the zone's own, and a PC that nobody uses is counted too", () => {
  expect(record('Asia/Kolkata', [{ idleMs: Infinity }, 5 * day])).toMatchObject({
    firstHour: 5,
    hours: 96,
    cells: [{ hour: 5, startMinutes: 30, minutes: 4 * day, returns: 0 }],
  });
});

describe('the history of an office', () => {
  const [off, away, typing] = [0, 1, 2];
  const cores = 8;
  let seed = 7;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  const between = (least, most) => Math.floor(least + random() * (most - least));

  /** Three weeks, minute by minute. The first only leads up to the others. */
  const office = Array.from({ length: 100 }, (_, pc) => {
    const minutes = new Uint8Array(3 * week).fill(away);
    for (let start = 0; start < minutes.length && pc >= 3; start += day) {
      if (start % week >= 5 * day || random() < 0.08) continue;
      const [comes, leaves, lunch] = [between(450, 570), between(960, 1110), between(705, 780)].map((at) => start + at);
      minutes
        .fill(away, comes)
        .fill(typing, comes, leaves)
        .fill(away, lunch, lunch + between(25, 70));
      for (const length of [
        between(0, 90),
        between(0, 60),
        between(2, 15),
        between(2, 15),
        between(2, 8),
        between(2, 8),
      ]) {
        const at = between(comes + 1, leaves);
        minutes.fill(away, at, at + length);
      }
      if (random() < (pc % 4 === 0 ? 0.9 : 0.05)) minutes.fill(off, leaves + between(0, 30));
    }
    return minutes;
  });

  function live(minutes, days, look) {
    let inputAt = 0;
    for (let at = 0; at < week + days * day; at++) {
      if (minutes[at] !== away) inputAt = at;
      if (at >= week && minutes[at] !== off) look({ idleMs: (at - inputAt) * minuteMs }, monday + at * minuteMs, at);
    }
  }

  function historyOf(days) {
    const history = emptyHistory();
    for (const minutes of office) {
      const recorder = new SpellRecorder(undefined);
      live(minutes, days, (presence, epochMs) => {
        recorder.observe(presence, epochMs, 'UTC');
        const counts = recorder.takeCounts(cores, 'UTC');
        if (counts) addSpells(history, SpellCounts.parse(counts));
      });
    }
    return history;
  }

  /** One PC's mean week, by asking the policy about every minute. */
  function stepped(rules) {
    const plenty = {
      totalMemoryBytes: 2 ** 35,
      freeMemoryBytes: 2 ** 35,
      freeDiskBytes: 2 ** 40,
      runnerMemoryBytes: 0,
    };
    const facts = { ...plenty, dedicated: false, timezone: 'UTC', cores, otherCpu: 0, onBattery: false };
    let [coreMinutes, returns] = [0, 0];
    for (const minutes of office) {
      live(minutes, 14, (presence, epochMs, at) => {
        const { slots } = decide(rules, Object.assign(facts, { presence }), epochMs);
        coreMinutes += slots;
        if (slots > 0 && minutes[at + 1] === typing) returns++;
      });
    }
    return { coreHours: coreMinutes / 60 / 2 / office.length, returnsToWork: returns / 2 / office.length };
  }

  const histories = [14, 10].map(historyOf);
  const window = (days, from, to, more = '') =>
    `[[default.window]]\ndays = "${days}"\nfrom = "${from}"\nto = "${to}"\n${more}\n`;

  test.each([
    ['any idle time', 'idle_after = "5m"'],
    ['a long wait', 'idle_after = "45m"\ncores = "50%"'],
    ['nights', window('mon-fri', '18:00', '08:30')],
    [
      'lunch and evenings',
      window('mon-fri', '12:00', '13:00', 'cores = "25%"\nidle_after = "2m"') + window('mon-sun', '17:00', '22:00'),
    ],
  ])('replays within 10% of the real policy: %s', (_name, text) => {
    const rules = parsePolicy(`[default]\n${text}`).default;
    const truth = stepped(rules);
    for (const history of histories) {
      const { busy, returnsToWork } = replay(history, rules);
      const coreHours = cores * busy.reduce((sum, share) => sum + share);
      expect(Math.abs(coreHours / truth.coreHours - 1)).toBeLessThan(0.1);
      expect(Math.abs(returnsToWork / truth.returnsToWork - 1)).toBeLessThan(0.1);
    }
  });
});
