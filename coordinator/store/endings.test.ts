import { expect, test } from 'vitest';
import { commit, idOf, jobOf, onEachDatabase, openStore } from '../../test/support/stores.ts';
import { readEndings } from './endings.ts';
import { addToHistory, listLapses } from './firings.ts';
import { listChildrenThatAre, listWithParts } from './parts.ts';

const range = (from: number, count: number) => Array.from({ length: count }, (_, place) => from + place);

onEachDatabase((freshPlace) => {
  test('each root that has ended lately is read once, however many share a millisecond', async () => {
    const store = await openStore(await freshPlace());
    const done = { state: 'done', total: 3, results: 2, rejected: 1, callsDone: 1 } as const;
    await commit(store, ({ jobs }) => {
      for (const seq of range(1, 4500))
        jobs.add(jobOf(seq, { ...done, endedAt: 100 - Math.floor(seq / 700), team: seq % 2 ? 'odd' : 'even' }));
      jobs.add(jobOf(5000, { ...done, endedAt: 99, parent: 1 }));
      jobs.add(jobOf(5001, { ...done, endedAt: 99, state: 'failed' }));
      jobs.add(jobOf(5002, { ...done, endedAt: 50 }));
    });
    const read = async (team?: string) => (await Array.fromAsync(readEndings(store.db, 'done', 50, team))).flat();
    const all = await read();
    expect(all.map(({ seq }) => seq).sort((a, b) => a - b)).toEqual(range(1, 4500));
    expect(all.at(-1)).toMatchObject({ endedAt: 100, records: 2, calls: 1, rejected: 1 });
    expect((await read('odd')).map(({ seq }) => seq % 2)).toEqual(Array(2250).fill(1));
  });

  test("a job's parts are found at any depth, and no others of its workflow", async () => {
    const store = await openStore(await freshPlace());
    const inner = jobOf(2, { parent: 1, jobCount: 1503, total: 1, rejected: 1 });
    await commit(store, ({ jobs }) => {
      jobs
        .add(jobOf(1, { jobCount: 1505 }))
        .add(inner)
        .add(jobOf(3, { parent: 1 }));
      for (const seq of range(4, 1500)) jobs.add(jobOf(seq, { parent: 2 }));
      jobs.add(jobOf(1504, { parent: 2, jobCount: 2, total: 1, rejected: 1, state: 'failed', endedAt: 1 }));
      jobs.add(jobOf(1505, { parent: 1504, total: 1, rejected: 1 }));
    });
    expect(await listWithParts(store.db, inner)).toEqual([2, ...range(4, 1502)]);
    expect(await listWithParts(store.db, inner, 'with rejections')).toEqual([2, 1504, 1505]);
    expect(await listChildrenThatAre(store.db, 'failed', 2, 5)).toMatchObject([{ seq: 1504 }]);
  });

  test("a schedule's last firing counts against it until the next, unless the day's jobs tell of it", async () => {
    const store = await openStore(await freshPlace());
    const failed = (seq: number) => ({ state: 'failed', job: idOf(seq) });
    const histories = {
      recovered: [failed(1), { state: 'done', job: idOf(9) }],
      old: [failed(1)],
      today: [failed(2)],
      retried: [failed(3)],
      deleted: [failed(4)],
      missed: [{ state: 'missed', reason: 'down' }],
    };
    await commit(store, ({ jobs }) => {
      jobs
        .add(jobOf(1, { state: 'failed', endedAt: 10 }))
        .add(jobOf(2, { state: 'failed', endedAt: 30 }))
        .add(jobOf(3));
    });
    await store.write(async (db) => {
      for (const [name, firings] of Object.entries(histories)) {
        await db
          .insertInto('schedules')
          .values({ name, team: 'default', definition: '{}', submitter: 'a', pools: '[]' })
          .execute();
        await addToHistory(
          db,
          { team: 'default', name },
          firings.map((each) => ({ at: 1, date: '', ...each })),
        );
      }
    });
    expect((await listLapses(store.db, 20)).map(({ name }) => name)).toEqual(['deleted', 'missed', 'old']);
  });
});
