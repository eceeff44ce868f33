import { expect, test } from 'vitest';
import { groupTroubles } from './troubles.ts';

const moment = { now: 1000, nowMs: 0 };
const pc = (name, more) => ({ name, twin: null, bench: null, ...more });

test('80 PCs with one fault are one trouble, ahead of a rarer one', () => {
  const broken = Array.from({ length: 80 }, (_, at) => pc(`pc${10 + at}`, { capacity: { fault: 'no sandbox' } }));
  const troubles = groupTroubles([pc('odd', { capacity: { fault: 'no helper' } }), pc('sound'), ...broken], moment);
  expect(troubles).toEqual([
    { cause: 'no sandbox', title: 'pc10, pc11, pc12 and 77 more', agents: broken.map(({ name }) => name) },
    { cause: 'no helper', title: 'odd', agents: ['odd'] },
  ]);
});

test("a PC's particulars show only where it is alone with its trouble", () => {
  const benched = [60_000, 120_000].map((benchEndsMs, at) => pc(`b${at}`, { bench: { cause: 'slow' }, benchEndsMs }));
  const cloned = pc('c', { twin: { at: 0, from: '10.0.0.9' } });
  expect(groupTroubles([...benched, cloned], moment)).toMatchObject([
    { cause: 'Benched: slow.', title: 'b0, b1' },
    { cause: expect.stringContaining('10.0.0.9'), title: 'c' },
  ]);
});
