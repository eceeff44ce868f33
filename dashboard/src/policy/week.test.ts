import { parsePolicy, withWindows } from '@idlegrid/policy';
import { windowOn } from '@idlegrid/policy/calendar';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { closedIdleHours, everyDay, isOpen, never, weekOf, windowsOf, type Window } from './week.ts';

const anyWindow = fc
  .record(
    {
      days: fc.subarray(everyDay, { minLength: 1 }),
      fromMinute: fc.oneof(fc.constant(0), fc.nat(1439)),
      toMinute: fc.oneof(fc.constant(1440), fc.integer({ min: 1, max: 1440 })),
      cores: fc.constantFrom({ percent: 50 }, { fixed: 2 }, { fixed: 0 }),
      idleAfterMs: fc.constant(60_000),
    },
    { requiredKeys: ['days', 'fromMinute', 'toMinute'] },
  )
  .filter(({ fromMinute, toMinute }) => fromMinute !== toMinute);

/** What the policy's own code makes of each minute, once the windows have been through its text. */
function meaningOf(windows: Window[]) {
  const rules = parsePolicy(withWindows('[default]', undefined, windows)).default;
  return Array.from({ length: 7 * 1440 }, (_, at) => {
    const window = windowOn(rules, Math.floor(at / 1440), at % 1440);
    return isOpen(window) ? JSON.stringify([window!.cores, window!.idleAfterMs]) : 'closed';
  }).join();
}

test('windows mean the same after a trip through the week grid', async () => {
  const sameAfterTrip = (windows: Window[]) => meaningOf(windowsOf(weekOf(windows))) === meaningOf(windows);
  await fc.assert(fc.property(fc.array(anyWindow, { maxLength: 4 }), sameAfterTrip), { seed: 1, numRuns: 60 });
});

test('a night stays one window, also from Sunday to Monday', () => {
  const nights = [{ days: everyDay, fromMinute: 18 * 60 + 10, toMinute: 7 * 60 + 45 }];
  expect(windowsOf(weekOf(nights))).toEqual(nights);
});

test('a week with nothing open is never taken for any time', () => {
  expect(windowsOf(weekOf(never))).toEqual(never);
  expect(meaningOf(never)).not.toContain('null');
  expect(windowsOf(weekOf([]))).toEqual([]);
});

test('only idle hours that no window speaks of are worth opening', () => {
  const idle = Array.from({ length: 168 }, (_, hour) => (hour >= 120 ? 0.95 : 0.5));
  const saturday = { days: [5], fromMinute: 0, toMinute: 1440 };
  expect(closedIdleHours([saturday], idle)).toBe(24);
  expect(closedIdleHours([saturday, { ...saturday, days: [6], cores: { fixed: 0 } }], idle)).toBe(0);
});
