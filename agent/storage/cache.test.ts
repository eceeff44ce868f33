import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { sha256 } from '@idlegrid/basics';
import { blobPartBytes, contentsLine } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { Cache } from './cache.ts';
import { isDiskFull } from './drafts.ts';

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
    await cache.hold('default', blobs, fetchPart, user.signal).finally(() => user.abort());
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
  await expect(cache.hold('default', [large], untilSecond, user.signal)).rejects.toThrow('aborted');
  await use(large);
  expect([fetched, stored(large)]).toEqual([[0, 1, 2], true]);
});

test('bytes that do not match their hash are not kept', async () => {
  const { dir, cache, blob } = await setUp();
  const wrong = async () => Buffer.from('abc');
  await expect(cache.hold('default', [blob(3)], wrong, new AbortController().signal)).rejects.toThrow(
    'hash does not match',
  );
  expect(readdirSync(dir)).toEqual([]);
});

test('over the quota, the least recently used goes, unless a runner has it', async () => {
  const { dir, cache, blob, fetchPart, use } = await setUp(300);
  const [held, old, recent, newest] = [100, 100, 100, 100].map(blob);
  await cache.hold('default', [held], fetchPart, new AbortController().signal);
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

const MB = 2 ** 20;

async function setUpToolkits(quotaBytes) {
  const rig = await setUp(quotaBytes);
  const outside = tempDir();
  writeFileSync(join(outside, 'precious'), '');
  const unpacked = [];
  const fill = async (archive, folder) => {
    unpacked.push(readdirSync(folder));
    mkdirSync(join(folder, 'bin'));
    symlinkSync(outside, join(folder, 'bin/link'));
    writeFileSync(join(folder, 'copy'), readFileSync(archive));
  };
  const hold = async (build, user = new AbortController(), unpack = fill) =>
    basename(await rig.cache.holdToolkit('default', build, rig.fetchPart, unpack, user.signal));
  const useToolkit = (build, user = new AbortController()) => hold(build, user).finally(() => user.abort());
  function toolkit() {
    const blob = rig.blob(9);
    const contents = contentsLine('bin', '') + contentsLine('bin/link', outside) + contentsLine('copy', blob.hash);
    return { ...blob, roomBytes: MB, contentsHash: sha256(contents) };
  }
  return { ...rig, outside, unpacked, fill, hold, useToolkit, toolkit };
}

test('a toolkit is unpacked once for all, also after a restart, and one that was cut short begins afresh', async () => {
  const { dir, fetched, fetchPart, unpacked, fill, hold, useToolkit, toolkit } = await setUpToolkits();
  const build = toolkit();
  const yielding = new AbortController();
  const cutShort = (archive, folder) =>
    fill(archive, folder).then(() => (yielding.abort(), yielding.signal.throwIfAborted()));
  const [first, name, again] = await Promise.allSettled([
    hold(build, yielding, cutShort),
    useToolkit(build),
    useToolkit(build),
  ]);
  expect([first.status, again, unpacked, fetched]).toEqual(['rejected', name, [[], []], [0]]);
  mkdirSync(join(dir, `${'0'.repeat(32)}-1.part/bin`), { recursive: true });
  await (await Cache.open(dir)).holdToolkit('default', build, fetchPart, fill, new AbortController().signal);
  expect([readdirSync(dir), unpacked.length]).toEqual([[name.value], 2]);
});

test('toolkits make room for others, unless a runner has them, and no link in them is followed', async () => {
  const { dir, outside, hold, useToolkit, toolkit } = await setUpToolkits(2.5 * MB);
  const held = await hold(toolkit());
  await useToolkit(toolkit());
  const newest = await useToolkit(toolkit());
  expect([readdirSync(dir).sort(), readdirSync(outside)]).toEqual([[held, newest].sort(), ['precious']]);
});

test("below the disk's floor, what no runner has is given up, and nothing more is fetched", async () => {
  const { dir, cache, fetched, hold, useToolkit, toolkit } = await setUpToolkits();
  const build = toolkit();
  const held = await hold(build);
  await useToolkit(toolkit());
  cache.keepFree(2 ** 60);
  await expect.poll(() => readdirSync(dir)).toEqual([held]);
  await expect(useToolkit(toolkit())).rejects.toSatisfy(isDiskFull);
  expect([await useToolkit(build), fetched, cache.storedBytes]).toEqual([held, [0, 0], MB]);
});

test('a plain toolkit never gets the folder of one that may hold links', async () => {
  const { useToolkit, toolkit } = await setUpToolkits();
  const build = toolkit();
  expect(await useToolkit({ ...build, isPlain: true })).not.toBe(await useToolkit(build));
});
