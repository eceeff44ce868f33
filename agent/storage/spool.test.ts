import { readdirSync, readFileSync } from 'node:fs';
import { newId, sha256 } from '@idlegrid/basics';
import { expect, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { Spool } from './spool.ts';

const large = Buffer.alloc(3 * 2 ** 20, 'x');

async function add(spool, lease, index, data) {
  const incoming = spool.receive(lease, index, data.length);
  await incoming.write(data.subarray(0, 2));
  await incoming.write(data.subarray(2));
  return incoming.finish();
}

test('what is flushed outlasts a restart, if a piece names it', async () => {
  const [dir, lease] = [tempDir(), newId()];
  const spool = await Spool.open(dir, []);
  const contents = [Buffer.from('small'), large, Buffer.alloc(0), Buffer.from('of no piece')];
  for (const [index, data] of contents.entries()) await add(spool, lease, index, data);
  await spool.receive(lease, 0, large.length).write(Buffer.from('never whole'));
  await spool.flush();

  const piece = { lease, first: 0, count: 3 };
  const again = await Spool.open(dir, [piece]);
  const found = (await again.filesOf(piece)).map(({ hash, path }) => [hash, sha256(readFileSync(path))]);
  expect(found).toEqual(contents.slice(0, 3).map((data) => [sha256(data), sha256(data)]));
  expect([again.bytesFor(piece), readdirSync(dir).length]).toEqual([5 + large.length, 3]);
});

test('nothing is left of what is forgotten, even while it is being written', async () => {
  const [dir, one, other] = [tempDir(), newId(), newId()];
  const spool = await Spool.open(dir, []);
  for (const lease of [one, other])
    for (const [index, data] of [large, Buffer.from('small')].entries()) await add(spool, lease, index, data);
  const unfinished = spool.receive(one, 2, large.length);
  void unfinished.write(large.subarray(1));
  unfinished.abandon();
  void spool.flush();
  spool.keepOnly(new Set([other]));
  spool.forget({ lease: other, first: 0, count: 1 });
  await spool.flush();
  expect(readdirSync(dir)).toEqual([expect.stringMatching(`^${other}.1.`)]);
  expect(spool.bytesFor({ lease: one, first: 0, count: 2 })).toBeUndefined();
});
