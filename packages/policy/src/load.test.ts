import { expect, test } from 'vitest';
import { smoothLoad } from './index.ts';

const seconds = (count, load) => Array(count).fill(load);

function smoothed(samples, elapsedMs = 1000) {
  let load;
  return samples.map((sample) => (load = smoothLoad(load, sample, elapsedMs)).value);
}

test('two seconds at full load stay under the default limit, at start-up too', () => {
  expect(Math.max(...smoothed([1, 1, ...seconds(60, 0.05), 1, 1, ...seconds(10, 0.05)]))).toBeLessThan(0.25);
});

test.each([250, 1000, 2000])('a load just over the limit counts after four seconds of %i ms samples', (elapsedMs) => {
  const values = smoothed([...seconds(20, 0), ...seconds(20, 0.26)], elapsedMs).slice(20);
  expect((values.findIndex((value) => value > 0.25) + 1) * elapsedMs).toBe(4000);
});

test('a load that comes in bursts counts, and does not flap', () => {
  const values = smoothed(Array.from({ length: 120 }, (_, second) => (second % 5 < 2 ? 1 : 0)));
  expect(Math.min(...values.slice(20))).toBeGreaterThan(0.25);
});

test('a full load is forgotten within half a minute, but not in a short lull', () => {
  const values = smoothed([...seconds(60, 1), ...seconds(30, 0.02)]).slice(60);
  expect(values[5]).toBeGreaterThan(0.25);
  expect(values[29]).toBeLessThan(0.2);
});

test('a senseless sample does no lasting harm, and the state stays small', () => {
  let load;
  for (let second = 0; second < 100; second++) load = smoothLoad(load, 0.5, 1000);
  expect(load.recent).toHaveLength(4);
  for (const [sample, elapsedMs] of [
    [NaN, 1000],
    [1, 0],
    [1, -5],
    [1, NaN],
  ]) {
    expect(smoothLoad(load, sample, elapsedMs)).toBe(load);
  }
  expect([smoothLoad(load, Infinity, 1e9).value, smoothLoad(load, -3, 1e9).value]).toEqual([1, 0]);
});
