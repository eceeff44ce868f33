import { expect, test } from 'vitest';
import { nextFiring } from './cron.ts';

/** The local times of the firings after a moment, in a zone whose clocks change at 02:00 and 03:00. */
function firings(pattern: string, after: string, count: number) {
  let ms = Date.parse(after);
  return Array.from({ length: count }, () => {
    ms = nextFiring(pattern, 'Europe/Tirane', ms)!;
    return Temporal.Instant.fromEpochMilliseconds(ms).toString({ timeZone: 'Europe/Tirane' }).slice(8);
  });
}

test('a time that the spring night skips fires once, when the clocks jump', () => {
  expect(firings('30 2 * * *', '2027-03-27T12:00Z', 2)).toEqual(['28T03:00:00+02:00', '29T02:30:00+02:00']);
  expect(firings('0 2,3 * * *', '2027-03-27T12:00Z', 2)).toEqual(['28T03:00:00+02:00', '29T02:00:00+02:00']);
});

test('a time that the autumn night repeats fires once', () => {
  expect(firings('30 2 * * *', '2027-10-30T12:00Z', 2)).toEqual(['31T02:30:00+02:00', '01T02:30:00+01:00']);
  expect(firings('30 2 * * *', '2027-10-31T01:10Z', 1)).toEqual(['01T02:30:00+01:00']);
});

test('an hourly pattern keeps its pace through both nights', () => {
  expect(firings('30 * * * *', '2027-03-28T00:00Z', 2)).toEqual(['28T01:30:00+01:00', '28T03:30:00+02:00']);
  expect(firings('0 * * * *', '2027-10-30T23:30Z', 3)).toEqual([
    '31T02:00:00+02:00',
    '31T02:00:00+01:00',
    '31T03:00:00+01:00',
  ]);
});

test('seconds are optional, and a firing is always later than the moment given', () => {
  expect(firings('*/20 * * * * *', '2027-01-01T00:00:20.000Z', 2)).toEqual(['01T01:00:40+01:00', '01T01:01:00+01:00']);
  expect(firings('0 9 * * mon-fri', '2027-01-01T08:00:00.500Z', 1)).toEqual(['04T09:00:00+01:00']);
  expect(firings('0 0 29 2 *', '2027-01-01T00:00Z', 1)).toEqual(['29T00:00:00+01:00']);
});

test.each([
  '30 */1 * * *',
  '30 0-23 * * *',
  '30 0-11,12-23 * * *',
  '30 ? * * *',
  '0 30 0-23/1 * * *',
  '0 30 */1 * * * 2027',
])('%s names every hour, so it fires as * does', (pattern) => {
  for (const night of ['2027-03-27T23:00Z', '2027-10-30T23:00Z'])
    expect(firings(pattern, night, 5)).toEqual(firings('30 * * * *', night, 5));
});

test('@hourly keeps its pace in any case', () => {
  expect(firings('@HOURLY', '2027-10-30T23:30Z', 2)).toEqual(['31T02:00:00+02:00', '31T02:00:00+01:00']);
});

test.each([
  ['0/15 * * * *', /'0\/15'.*\*\/step/],
  ['61 * * * *', /minute: 61/],
  ['0 22-2 * * *', /larger.*'22-2'/],
  ['0 0 * * funday', /funday\) contains illegal/],
  ['02:30', /looks like a time/],
])('%s is refused with the cause', (pattern, cause) => {
  expect(() => nextFiring(pattern, 'UTC', 0)).toThrow(cause);
});
