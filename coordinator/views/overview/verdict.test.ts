import { expect, test } from 'vitest';
import { verdictOn } from './verdict.ts';

const heaps = ['done', 'failed', 'cancelled', 'allRejected', 'partlyRejected', 'running', 'standing'];

function verdict(counts: Record<string, number>, more = {}) {
  const day = { records: 9, calls: 0, rejected: 0, lastEndedAt: 1, ...counts };
  for (const name of heaps) day[name] = { count: counts[name] ?? 0, some: [] };
  const { tone, headline, detail } = verdictOn({ day, advice: [], recent: [], standstill: undefined, ...more });
  return { line: `${tone}: ${headline}`, detail };
}
const warning = { advice: [{ tone: 'warn' }] };
const offline = { ...warning, standstill: 'Every PC is offline' };

test.each([
  [{}, {}, 'plain: Nothing to do'],
  [{ done: 2 }, { advice: [{ tone: 'plain' }] }, 'good: All the work is done'],
  [{ done: 1, cancelled: 1 }, {}, 'good: The work is done, but for what was cancelled'],
  [{ cancelled: 1 }, {}, 'plain: Nothing is running'],
  [{ done: 1, standing: 1 }, {}, 'warn: 1 job is not done yet'],
  [{ running: 1, standing: 1 }, warning, 'busy: 2 jobs are not done yet'],
  [{ done: 520, failed: 1, running: 2 }, {}, 'bad: 1 job failed, and 2 jobs are not done yet'],
  [{ done: 1, allRejected: 1, failed: 2 }, {}, 'bad: 2 jobs failed, 1 job rejected every record'],
  [{ done: 1, partlyRejected: 1, rejected: 1 }, warning, 'warn: The work is done, but 1 record was rejected'],
  [{ done: 1 }, offline, 'warn: The work is done, but every PC is offline'],
  [{ standing: 1 }, offline, 'bad: Every PC is offline, and 1 job is not done yet'],
  [{ done: 1 }, { advice: [{ tone: 'bad' }] }, 'bad: The work is done, but something needs a look'],
])('%j with %j is "%s"', (counts, more, line) => {
  expect(verdict(counts, more).line).toBe(line);
});

test('the time to go is given only where every job knows its own', () => {
  const recent = [{ remainingMs: 3_900_000 }, { remainingMs: null }];
  expect(verdict({ running: 1 }, { recent }).detail).toContain('About 1h5m to go');
  expect(verdict({ running: 1, standing: 1 }, { recent }).detail).not.toContain('to go');
});
