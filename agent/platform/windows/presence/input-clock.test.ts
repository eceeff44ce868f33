import { expect, test } from 'vitest';
import { InputClock } from './input-clock.ts';

test.each([
  ['before the tick', 1000, 6000, 5000],
  ['before the tick wrapped', 2 ** 32 - 1000, 500, 1500],
  ['ahead of the tick', 6000, 5990, 0],
])('a first stamp %s', (_, stamp, tick, idleMs) => {
  const clock = new InputClock();
  clock.observe(stamp, tick, 100);
  expect(clock.idleMs(100)).toBe(idleMs);
});

test('a stamp that goes backwards is input, and one that stays is none however far the tick runs', () => {
  const clock = new InputClock();
  clock.observe(9000, 9000, 0);
  expect([clock.observe(10, 20_000, 11_000), clock.idleMs(11_000)]).toEqual([true, 0]);
  expect([clock.observe(10, 10, 11_000 + 2 ** 32), clock.idleMs(11_000 + 2 ** 32)]).toEqual([false, 2 ** 32]);
});
