import { expect, test } from 'vitest';
import { recentJobs, verdictOn } from './verdict.ts';

const now = Date.now();
const job = (state: string, more = {}) => ({
  state,
  done: 10,
  rejected: 0,
  remainingMs: null,
  endedAt: ['done', 'failed', 'cancelled'].includes(state) ? now : null,
  ...more,
});
const whole = { partial: false, anyUnfinished: false };

test.each([
  [[], 'Nothing to do'],
  [['done', 'done'], 'All the work is done'],
  [['done', 'cancelled'], 'The work is done, but for what was cancelled'],
  [['cancelled'], 'Nothing is running'],
  [['done', 'paused'], '1 job is not done yet'],
  [['done', 'failed', 'running', 'waiting'], '1 job failed, and 2 jobs are not done yet'],
])('%j is "%s"', (states, headline) => {
  const jobs = states.map((state) => job(state));
  expect(verdictOn(jobs, whole).headline).toBe(headline);
});

test('it claims nothing of jobs that it has not seen', () => {
  expect(verdictOn([job('done')], { partial: true, anyUnfinished: false }).headline).toBe('The latest work is done');
  expect(verdictOn([job('done')], { partial: false, anyUnfinished: true }).headline).toBe('Some work is not done yet');
});

test('the time to go is given only where every job knows its own', () => {
  const known = job('running', { remainingMs: 3_900_000 });
  expect(verdictOn([known], whole).detail).toContain('About 1h 5m to go');
  expect(verdictOn([known, job('waiting')], whole).detail).not.toContain('to go');
});

test('a job is recent for a day after its end, and failures come first', () => {
  const jobs = [job('done'), job('waiting'), job('failed'), job('failed', { endedAt: now - 25 * 3_600_000 })];
  expect(recentJobs(jobs, now).map(({ state }) => state)).toEqual(['failed', 'waiting', 'done']);
});
