import { expect, test } from 'vitest';
import { commit, idOf, jobOf, onEachDatabase, openStore } from '../../test/support/stores.ts';
import { sumContent, sumRoots } from './disk-use.ts';
import { findRoots, findSeq, type RootFilter } from './finding.ts';
import type { StoredJob } from './jobs.ts';
import { deleteRoots } from './retention.ts';

onEachDatabase((freshPlace) => {
  async function storeWith(jobs: StoredJob[]) {
    const store = await openStore(await freshPlace());
    await commit(store, (changes) => jobs.forEach((job) => changes.jobs.add(job)));
    const find = async (filter: RootFilter, before?: number) =>
      (await Array.fromAsync(findRoots(store.db, filter, before))).flat().map(({ seq }) => seq);
    return { store, find };
  }

  test('a search ignores case and accents, and takes no text for a pattern', async () => {
    const names = [
      'Café ÉTÉ',
      'cafe\u0301',
      'CAFE',
      'Straße',
      'ΟΔΟΣ 5',
      'İzmir',
      'Отчёт',
      '100%',
      'a_b',
      'axb',
      'c\\d!',
      "it's [x]*",
    ];
    const { find } = await storeWith([
      ...names.map((name, place) => jobOf(place + 1, { name })),
      jobOf(20, { key: 'invoice-7', submitter: 'Zoë', id: 'abcdef2026123456' }),
      jobOf(21, { parent: 20, name: 'inner', id: 'fedcba9876543210' }),
    ]);
    const expected = {
      cafe: [3, 2, 1],
      ' CAFÉ ': [3, 2, 1],
      'e ete': [1],
      STRASSE: [4],
      ß: [4],
      οδοσ: [5],
      izmir: [6],
      ОТЧЁТ: [7],
      '%': [8],
      _: [9],
      a_b: [9],
      '\\': [11],
      '!': [11],
      "'s [x]*": [12],
      '.*': [],
      'INVOICE-': [20],
      zoe: [20],
      '7 Zoë': [],
      CDEF20: [20],
      '2026': [],
      fedcba9876543210: [20],
      inner: [],
    };
    for (const [search, seqs] of Object.entries(expected)) expect(await find({ search }), search).toEqual(seqs);
  });

  test('filters hold together, over windows and gaps, and a deleted job still marks its place', async () => {
    const failed = { state: 'failed', endedAt: 5 } as const;
    const { store, find } = await storeWith([
      jobOf(1, { ...failed, schedule: 'nightly' }),
      jobOf(2, { paused: true }),
      jobOf(3, { ...failed, paused: true, endedAt: 9 }),
      jobOf(4, { ...failed, parent: 3 }),
      ...[8000, 8001, 9999, 10_000, 9e9].map((seq) => jobOf(seq, { schedule: 'nightly' })),
    ]);
    expect(await find({})).toEqual([9e9, 10_000, 9999, 8001, 8000, 3, 2, 1]);
    expect(await find({ state: 'failed' })).toEqual([3, 1]);
    expect(await find({ state: 'paused' })).toEqual([2]);
    expect(await find({ state: 'failed', schedule: 'nightly', search: 'job' })).toEqual([1]);
    expect(await find({ endedBefore: 9 })).toEqual([1]);
    await store.write((db) => deleteRoots(db, [jobOf(3)], 10));
    expect(await find({}, await findSeq(store.db, idOf(3)))).toEqual([2, 1]);
  });

  test('the sums take in every root, and each content once', async () => {
    const sizes = { 1: 500, 2: 10, 5000: 30, 9000: 20, 9001: 700 };
    const { store } = await storeWith([
      ...Object.entries(sizes).map(([seq, rowBytes]) => jobOf(Number(seq), { rowBytes, logBytes: 1 })),
      jobOf(9002, { parent: 9001, rowBytes: 600 }),
    ]);
    await commit(store, (changes) => {
      for (let index = 0; index < 5003; index++)
        changes.inputFiles.push({ job: 2, index, hash: index < 5001 ? 'a' : `b${index}`, bytes: 2, isSpare: 0 });
    });
    expect(await sumContent(store.db, 'inputFiles')).toBe(6);
    expect(await sumRoots(store.db, 3)).toEqual({
      jobs: 5,
      rowBytes: 1260,
      logBytes: 5,
      largest: [
        { seq: 2, bytes: 10_017 },
        { seq: 9001, bytes: 701 },
        { seq: 1, bytes: 501 },
      ],
    });
  });
});
