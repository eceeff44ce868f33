import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newPlace, openStore } from '../../test/support/stores.ts';
import { sqliteFileOf } from './data-folder.ts';
import { putBlobPart } from './blobs.ts';
import type { Store } from './store.ts';

const megabyte = 2 ** 20;

async function start() {
  const place = await newPlace();
  const megabytes = () => Math.floor(statSync(sqliteFileOf(place.dataDir)).size / megabyte);
  return { store: await openStore(place), megabytes };
}

async function add(store: Store, hash: string, megabytes: number) {
  for (let number = 0; number < megabytes; number++)
    await store.write((db) => putBlobPart(db, hash, number, Buffer.alloc(megabyte), 1));
}

test('the file shrinks by a few megabytes at each step', async () => {
  const { store, megabytes } = await start();
  await add(store, 'a', 20);
  await store.write((db) => db.deleteFrom('blobParts').where('hash', '=', 'a').execute());
  const sizes = [];
  while ((await store.space!.freeBytes()) > 0) {
    await store.space!.reclaimSome();
    sizes.push(megabytes());
  }
  expect(sizes).toEqual([18, 16, 14, 12, 10, 8, 6, 4, 2, 0, 0]);
});

test('what gathers in the log during a snapshot is copied by no commit, and later commits copy theirs again', async () => {
  const { store, megabytes } = await start();
  const snapshot = await store.snapshot();
  await add(store, 'a', 40);
  const closing = snapshot.close();
  await add(store, 'b', 1); // It needs no turn of the event loop, so the thread has not yet begun.
  expect(megabytes()).toBe(0);
  await closing;
  expect(megabytes()).toBe(41);
  await add(store, 'c', 17);
  expect(megabytes()).toBeGreaterThan(55);
});
