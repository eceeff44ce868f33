// Long reads give the event loop a turn between their pages. Only SQLite can show it: PostgreSQL's every query does.
import { pack } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { commit, jobOf, newPlace, openStore, pieceOf } from '../../test/support/stores.ts';
import { countByAgent, readPieces } from './runs.ts';

async function withTurns<T>(read: () => Promise<T>) {
  let turns = 0;
  let ticking = setImmediate(function tick() {
    turns++;
    ticking = setImmediate(tick);
  });
  const value = await read().finally(() => clearImmediate(ticking));
  return { value, turns };
}

test('pieces that are small when packed are read a megabyte of lines at a turn', async () => {
  const store = await openStore(await newPlace());
  const data = pack('1\n'.repeat(2 ** 19));
  await commit(store, ({ pieces }) => {
    for (let first = 0; first < 30; first++) pieces.push(pieceOf(1, first, { data }));
  });
  const { value, turns } = await withTurns(() => Array.fromAsync(readPieces(store.db, 1, 0, 'all')));
  expect([value.length, turns]).toEqual([30, 30]);
});

test('many pieces are searched and counted a page at a turn, and none is missed or counted twice', async () => {
  const store = await openStore(await newPlace());
  await commit(store, ({ jobs, pieces }) => {
    jobs.add(jobOf(1));
    for (let seq = 2; seq <= 1500; seq++) {
      jobs.add(jobOf(seq, { parent: 1 }));
      for (let first = 0; first < (seq === 9 ? 5000 : 1); first++)
        pieces.push(pieceOf(seq, first, { agent: seq === 9 ? 'b' : 'a', rejected: first === 4999 ? 1 : 0 }));
    }
  });
  const search = await withTurns(() => Array.fromAsync(readPieces(store.db, 9, 0, 'with rejections')));
  expect(search.value).toMatchObject([{ first: 4999 }]);
  expect(search.turns).toBeGreaterThanOrEqual(9);
  const count = await withTurns(() => countByAgent(store.db, jobOf(1, { jobCount: 1500 })));
  expect(Object.fromEntries(count.value)).toEqual({ a: 1498, b: 5000 });
  expect(count.turns).toBeGreaterThanOrEqual(5);
});
