import { parsePolicy } from '@idlegrid/policy';
import { expect, test } from 'vitest';
import { closedIdleHours } from './fleet-advice.ts';

test('the hours that a pool could add are those in which it is idle and closed', () => {
  const weekend = Array.from({ length: 168 }, (_, hour) => (hour >= 120 ? 0.95 : hour < 24 ? null : 0.5));
  const hoursWith = (...windows: string[]) =>
    closedIdleHours(parsePolicy(windows.map((each) => `[[default.window]]\n${each}\n`).join('')).default, weekend);
  const saturday = 'days = "sat"\nfrom = "00:00"\nto = "24:00"';
  expect(hoursWith(saturday)).toBe(24);
  expect(hoursWith(saturday, 'days = "sun"\nfrom = "22:30"\nto = "06:00"')).toBe(22.5);
  expect(hoursWith(saturday, 'days = "sat"\nfrom = "10:00"\nto = "12:00"\ncores = 0')).toBe(26);
});
