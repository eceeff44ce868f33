// Records' files between the coordinator, the agent's folder and a real runner.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sha256 } from '@idlegrid/basics';
import { filePartBytes, Refusal } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';
import { Outputs } from './outputs.ts';

const large = randomBytes(2 * filePartBytes + 5);
const largeFile = { large: large.toString('latin1') };
const numbersIn = (reads) => reads.map((parts) => parts.map(({ number }) => number));

test("small files share a request, and the next chunk's are fetched while this one works", async () => {
  const { command, leaseFiles, coordinator } = await startSlots();
  const work = command(['sh', '-c', 'cat >&2; sleep 100']);
  const first = leaseFiles(work, { a: 'one', b: 'two' });
  leaseFiles(work, { c: 'three' }, { first: 2 });
  leaseFiles(work, { d: 'four' }, { first: 3 });
  await first.printed('one');
  expect(numbersIn(coordinator.reads)).toEqual([[0, 1], [2]]);
});

test('waiting for a file does not count toward the timeout', async () => {
  const { command, runFiles, coordinator } = await startSlots();
  const work = command(['cat'], { timeoutMs: 300 });
  await runFiles(work, { warm: '' });
  coordinator.onRead = () => sleep(1000);
  expect((await runFiles(work, { a: 'one' })).results).toEqual([{ path: 'a', output: 'one' }]);
});

test('a fetch that a yield cuts short goes on from there, and its file goes once it is used', async () => {
  const { command, leaseFiles, coordinator, giveWay, resume, dir } = await startSlots();
  const drafts = () => readdirSync(join(dir, 'inputs')).map((name) => statSync(join(dir, 'inputs', name)).size);
  coordinator.onRead = async ([{ offset }], signal) => {
    if (offset > 0) await once(signal, 'abort').then(() => signal.throwIfAborted());
  };
  const cut = leaseFiles(command(['sha256sum']), largeFile);
  await expect.poll(drafts).toEqual([filePartBytes]);
  giveWay();
  expect((await cut.ended).release.cause).toBe('yielded');

  Object.assign(coordinator, { reads: [], onRead() {} });
  resume();
  const { results } = await leaseFiles(command(['sha256sum']), largeFile).ended;
  expect([results[0].output, coordinator.reads[0][0].offset, drafts()]).toEqual([
    `${sha256(large)}  -`,
    filePartBytes,
    [],
  ]);
});

test("a file that cannot be had is no record's fault", async () => {
  const { command, runFiles, coordinator, disk } = await startSlots();
  const work = command(['cat']);
  const releaseOf = async (files) => (await runFiles(work, files)).release;
  coordinator.onRead = () => Promise.reject(new Refusal(403, 'not leased'));
  expect([await releaseOf({ a: 'one' }), disk.wasFull]).toEqual([{ cause: 'returned' }, false]);
  coordinator.onRead = () => coordinator.files.set(0, Buffer.from('two'));
  expect(await releaseOf({ a: 'one' })).toMatchObject({
    cause: 'unstartable',
    error: { message: expect.stringContaining('damaged') },
  });
  disk.keepFreeBytes = Number.MAX_SAFE_INTEGER;
  expect([await releaseOf(largeFile), disk.wasFull]).toEqual([
    { cause: 'returned', largeFile: { index: 0, neededBytes: 2 * large.length } },
    false,
  ]);
});

test("a runner's outputs must fit its chunk and its task", () => {
  const spool = { receive: () => ({ write() {}, finish: () => ({}), abandon() {} }), forget() {} };
  const sends =
    (...reports) =>
    () => {
      const outputs = new Outputs('{}', spool);
      outputs.expect({ lease: 'a', first: 5, count: 1 });
      for (const report of reports) void outputs.begin({ lease: 'a', index: 5, bytes: 1, ...report }, Buffer.of(1));
      outputs.name('a', Buffer.from('{"hash":"of its own choice"}\n'));
    };
  expect(sends({})).not.toThrow();
  for (const reports of [
    [],
    [{}, {}],
    [{ lease: '../b' }],
    [{ index: 6 }],
    [{ path: 'c' }],
    [{ bytes: 0 }],
    [{ bytes: 2 }],
  ]) {
    expect(sends(...reports)).toThrow('stray');
  }
});
