import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '@idlegrid/basics';
import { blobPartBytes } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { Cache } from './cache.ts';

async function setUp(quotaBytes) {
  const dir = tempDir();
  const cache = await Cache.open(dir, quotaBytes);
  const contents = new Map();
  const fetched = [];
  const blob = (bytes) => {
    const content = randomBytes(bytes);
    contents.set(sha256(content), content);
    return { hash: sha256(content), bytes };
  };
  const fetchPart = async (hash, number) => {
    fetched.push(number);
    return contents.get(hash).subarray(number * blobPartBytes, (number + 1) * blobPartBytes);
  };
  async function use(...blobs) {
    const user = new AbortController();
    await cache.hold(blobs, fetchPart, user.signal).finally(() => user.abort());
  }
  return {
    dir,
    cache,
    blob,
    fetchPart,
    fetched,
    use,
    stored: ({ hash }) => sha256(readFileSync(cache.pathOf(hash))) === hash,
  };
}

test('a blob is fetched once for all who want it, and again if it is damaged or removed', async () => {
  const { cache, blob, fetched, use, stored } = await setUp();
  const [large, empty] = [blob(blobPartBytes + 1), blob(0)];
  await Promise.all([use(large, empty, large), use(large)]);
  await use(large);
  expect([fetched, stored(large), stored(empty)]).toEqual([[0, 1], true, true]);
  writeFileSync(cache.pathOf(large.hash), 'damaged');
  await use(large);
  expect([fetched, stored(large)]).toEqual([[0, 1, 0, 1], true]);
});

test('a fetch that was cut short goes on from where it stopped', async () => {
  const { cache, blob, fetchPart, fetched, use, stored } = await setUp();
  const large = blob(3 * blobPartBytes);
  const user = new AbortController();
  const untilSecond = (hash, number) => (number === 1 && user.abort(), fetchPart(hash, number));
  await expect(cache.hold([large], untilSecond, user.signal)).rejects.toThrow('aborted');
  await use(large);
  expect([fetched, stored(large)]).toEqual([[0, 1, 2], true]);
});

test('bytes that do not match their hash are not kept', async () => {
  const { dir, cache, blob } = await setUp();
  const wrong = async () => Buffer.from('abc');
  await expect(cache.hold([blob(3)], wrong, new AbortController().signal)).rejects.toThrow('hash does not match');
  expect(readdirSync(dir)).toEqual([]);
});

test('over the quota, the least recently used goes, unless a runner has it', async () => {
  const { dir, cache, blob, fetchPart, use } = await setUp(300);
  const [held, old, recent, newest] = [100, 100, 100, 100].map(blob);
  await cache.hold([held], fetchPart, new AbortController().signal);
  for (const each of [recent, old, recent, newest]) await use(each);
  expect(readdirSync(dir).sort()).toEqual([held, recent, newest].map(({ hash }) => hash).sort());
  await expect(use(blob(301))).rejects.toThrow('an agent keeps 300B at most');
});

test('a start sweeps away what is stale or half fetched', async () => {
  const { dir, cache, blob, use } = await setUp();
  const [stale, fresh] = [blob(1), blob(2)];
  await use(stale, fresh);
  utimesSync(cache.pathOf(stale.hash), 0, 0);
  writeFileSync(join(dir, `${fresh.hash}.part`), '');
  await Cache.open(dir);
  expect(readdirSync(dir)).toEqual([fresh.hash]);
});
