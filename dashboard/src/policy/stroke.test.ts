import { withWindows } from '@idlegrid/policy';
import { weekOf, windowsOf } from '@idlegrid/policy/week';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { anyTable, closed, inWords, minutesIn, minutesUnder } from '../../../test/support/weeks.ts';
import { afterStroke, closesFrom, strokeOver, timesBetween } from './stroke.ts';

test('a stroke to an earlier hour of a later day is over nights, whichever end it starts from', () => {
  const [evening, morning] = [
    { day: 0, step: 36 },
    { day: 5, step: 13 },
  ];
  const nights = { days: [0, 1, 2, 3, 4], fromMinute: 18 * 60, toMinute: 7 * 60 };
  expect([timesBetween(evening, morning), timesBetween(morning, evening)]).toEqual([nights, nights]);
});

test("a stroke from Sunday's evening to Monday's morning is that night, and the other way it is seven days", () => {
  const [evening, morning] = [
    { day: 6, step: 36 },
    { day: 0, step: 13 },
  ];
  expect(timesBetween(evening, morning)).toEqual({ days: [6], fromMinute: 18 * 60, toMinute: 7 * 60 });
  expect(timesBetween(morning, evening).days).toHaveLength(7);
});

test('a stroke changes the cells under it and no other minute, and is shown as agents will obey it', async () => {
  const cell = fc.record({ day: fc.nat(6), step: fc.nat(47) });
  const brushes = fc.constantFrom({}, { cores: { percent: 50 } });
  const property = fc.property(anyTable('default'), cell, cell, brushes, ({ windows, text }, from, to, brush) => {
    const pool = { week: weekOf(windows), cores: { percent: 100 } };
    const stroke = strokeOver(timesBetween(from, to), pool, closesFrom(from, pool, brush) ? undefined : brush);

    const before = minutesIn(text);
    const isOpen = (meaning: string) => meaning !== closed && !meaning.startsWith('fixed,0');
    const painted = (meaning: string) => {
      const open = isOpen(meaning) ? meaning : 'usual undefined';
      return brush.cores ? open.replace(/^\S+/, 'percent,50') : open;
    };
    const last = from.day === 6 && to.day === 0 && to.step < from.step ? { ...to, day: 7 } : to;
    const [start, end] = [from, last].map(({ day, step }) => 48 * day + step).sort((a, b) => a - b);
    const isUnder = (step: number) =>
      [step, step + 7 * 48].some((at) => at >= start && at <= end && (at - start) % 48 <= (end - start) % 48);
    const first = before[30 * (48 * from.day + from.step)];
    const expected = before.map((meaning, minute) => {
      if (!isUnder(Math.floor(minute / 30))) return meaning;
      if (painted(first) !== first) return painted(meaning);
      return isOpen(meaning) ? closed : meaning;
    });
    expect(inWords(minutesIn(withWindows(text, undefined, stroke.windows, stroke.only)))).toEqual(inWords(expected));
    expect(inWords(minutesUnder(windowsOf(afterStroke(pool.week, stroke))))).toEqual(inWords(expected));
  });
  await fc.assert(property, seeded(3, 80));
});
