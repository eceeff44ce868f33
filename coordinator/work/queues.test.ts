import { abilities, defaultJobOptions } from '@idlegrid/protocol';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/seeded.ts';
import type { TaskJob } from '../jobs/index.ts';
import { Queues } from './queues.ts';

const definition = { kind: 'module', code: { hash: 'code', bytes: 0 }, export: 'default', files: [] };
const offerOf = (pools: string[]) => ({
  pools,
  onlyPools: [],
  network: false,
  runsPrograms: true,
  cores: 1,
  mostCores: 1,
  memoryBytes: Infinity,
  diskBytes: 0,
  softwareBytes: 0,
  abilities: Object.keys(abilities),
  unknownKeys: [],
});

function jobOf(seq: number, options: object, kind = 'map') {
  const fields = {
    seq,
    id: `job ${seq}`,
    kind,
    team: 'team',
    task: 'task',
    definition,
    input: { source: { from: 'list' } },
  };
  return { ...fields, options: { ...defaultJobOptions, ...options } } as unknown as TaskJob;
}

test('the job that is found is the first that fits and answers, by priority, then slots filled, then age', async () => {
  const options = fc.record({ priority: fc.integer({ min: -1, max: 1 }), pool: fc.constantFrom(null, 'a', 'b') });
  const change = fc.tuple(fc.constantFrom('queue', 'queue', 'unqueue', 'hold', 'let go', 'prioritise'), fc.nat(11));
  const property = fc.property(
    fc.array(options, { minLength: 12, maxLength: 12 }),
    fc.array(change, { size: 'medium' }),
    fc.subarray(['a', 'b']),
    fc.uniqueArray(fc.nat(11)),
    (allOptions, changes, pools, silent) => {
      const queues = new Queues({ setWaiting() {} });
      const states = allOptions.map((each, seq) => ({ job: jobOf(seq, each), isQueued: false, filled: 0 }));
      for (const [action, seq] of changes) {
        const state = states[seq];
        const { job } = state;
        const slots = action === 'hold' ? 1 : action === 'let go' ? -state.filled : 0;
        state.filled += slots;
        queues.fill(job, slots);
        if (action === 'prioritise')
          Object.assign(job, { options: { ...job.options, priority: -job.options.priority || 0 } });
        if (action === 'queue' || action === 'unqueue') state.isQueued = action === 'queue';
        queues.place(job, state.isQueued, state.filled > 0);

        const [first] = states
          .filter(
            ({ job, isQueued }) => isQueued && !silent.includes(job.seq) && [null, ...pools].includes(job.options.pool),
          )
          .sort((a, b) => b.job.options.priority - a.job.options.priority || a.filled - b.filled);
        expect(queues.find('team', offerOf(pools), ({ seq }) => (silent.includes(seq) ? undefined : seq))).toBe(
          first?.job.seq,
        );
        expect(queues.isEmpty).toBe(!states.some(({ isQueued }) => isQueued));
      }
    },
  );
  await fc.assert(property, seeded(1, 200));
});

test('jobs that do not fit are never asked', () => {
  const queues = new Queues({ setWaiting() {} });
  for (let seq = 0; seq < 500; seq++) queues.place(jobOf(seq, { pool: 'empty', priority: 1 }), true, false);
  queues.place(jobOf(500, {}), true, false);
  const asked = [];
  queues.find('team', offerOf([]), ({ seq }) => void asked.push(seq));
  expect(asked).toEqual([500]);
});

test.each(['map', 'call'])(
  'a search asks few jobs, and a %s behind hundreds that have nothing is still found',
  (kind) => {
    const queues = new Queues({ setWaiting() {} });
    for (let seq = 0; seq < 300; seq++) queues.place(jobOf(seq, {}, kind), true, true);
    const search = () => {
      let asked = 0;
      const found = queues.find('team', offerOf([]), ({ seq }) => (asked++, seq === 299 ? seq : undefined));
      expect(asked).toBeLessThan(100);
      return found;
    };
    expect(Array.from({ length: 10 }, search)).toContain(299);
  },
);
