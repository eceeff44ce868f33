// Needs on real PCs: programs that come and go, disks that fill, and the cores that a program really takes.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startGrid, testPolicy, TestGrid } from '../../support/grid.ts';
import { mountSmallDisk } from '../../support/small-disk.ts';

const reasonOf = (grid, id) => async () => (await grid.job(id)).reason ?? '';
/** Record 2 writes for ever. */
const runaway = ['--range', '1..3', '--', 'sh', '-c', '[ "$1" != 2 ] || cat /dev/zero >f', 'sh', '{}'];

test('a program that is installed is noticed without a restart, and remembered while its PC is off', async () => {
  const grid = await startGrid();
  const bin = join(grid.dir, 'bin');
  mkdirSync(bin);
  const under = ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /usr/local/bin && exec "$@"', bin];
  const [agent] = await Promise.all([grid.startAgent({ name: 'lab', under }), grid.startAgent({ name: 'desk' })]);
  const args = ['--range', '1..4', '--needs', 'new-tool', '--', 'new-tool'];
  const id = await grid.submit(args);
  await expect.poll(reasonOf(grid, id)).toMatch(/None of its PCs has the program "new-tool"/);
  writeFileSync(join(bin, 'new-tool'), '#!/bin/sh\necho here\n', { mode: 0o755 });
  expect((await grid.run(['wait', id, '--output', '-'])).stdout.match(/here/g)).toHaveLength(4);

  await agent.kill();
  await grid.coordinator.kill();
  await grid.serve();
  await expect.poll(async () => (await grid.agent('desk')).state).toBe('ready');
  await expect.poll(reasonOf(grid, await grid.submit(args))).toBe('The PCs that it fits are offline: lab.');
});

test.each([
  [['--', 'convret'], /no program "convret"/],
  [['--needs', 'no-such-tool', '--', 'true'], /no program "no-such-tool"/],
  [['--os', 'windows', '--', 'true'], /needs Windows.* Leave out --os/],
  [['--slots', '2', '--cores', '3', '--', 'true'], /needs 3 cores, and this run has 2/],
  [['--memory', '1TB', '--', 'true'], /needs 1TB of memory/],
])('a local run ends with an error for %j', async (args, message) => {
  const { status, stderr } = await new TestGrid([]).run(['run', '--local', '--range', '1..2', '-o', '-', ...args]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
});

test('a runaway record is rejected at its --disk, and the others are kept', async () => {
  const grid = await startGrid();
  await grid.startAgent();
  const { status, stderr } = await grid.run(['run', '--disk', '20MB', '--output', 'out.jsonl', ...runaway]);
  expect([status, stderr]).toEqual([3, expect.stringMatching(/2 results.* 1 rejected[^]*20MB that --disk allows/)]);
});

test('a runaway record that fills a small disk is not rejected, and does not go back there', async () => {
  const grid = await startGrid({ policy: testPolicy({ keep_free_disk: '8MB' }) });
  mountSmallDisk(join(grid.dir, 'agent pc'));
  await grid.startAgent({ name: 'pc' });
  const id = await grid.submit(runaway);
  await expect.poll(reasonOf(grid, id)).toMatch(/Record 2 wrote until a PC's disk ran short.* more than 4\d/);
  expect(await grid.job(id)).toMatchObject({ results: 2, rejected: 0 });
});

/** A PC that can spare 40MB, and a folder of files with these sizes in MB. */
async function smallPcWithFiles(sizes) {
  const grid = await startGrid({ policy: testPolicy({ keep_free_disk: '8MB' }) });
  mountSmallDisk(join(grid.dir, 'agent small'));
  await grid.startAgent({ name: 'small', slots: 4 });
  mkdirSync(join(grid.dir, 'in'));
  const files = sizes.map((size) => randomBytes(size * 2 ** 20));
  for (const [place, bytes] of files.entries()) writeFileSync(join(grid.dir, 'in', String(place)), bytes);
  return { grid, files };
}

test("a file that is too large for a PC's disk waits for another PC, and the first does the rest", async () => {
  const { grid } = await smallPcWithFiles([1, 30, 1, 5]);
  const id = await grid.submit(['--each', 'in', '--', 'cksum', '{in}']);
  await expect.poll(reasonOf(grid, id)).toMatch(/^Record 2 needs 60MB of disk space, twice the size of its file/);
  expect([(await grid.job(id)).results, (await grid.agent('small')).state]).toEqual([3, 'ready']);
  await grid.startAgent({ name: 'large' });
  expect((await grid.run(['wait', id, '--output', '-'])).stderr).toContain('4 results');
});

test('files that fit on a small disk alone, and not together, all pass through it', async () => {
  const { grid, files } = await smallPcWithFiles([12, 12, 12, 12]);
  const { status } = await grid.run(['run', '--each', 'in', '--output', 'out/{path}', '--', 'mv', '{in}', '{out}']);
  const areSame = files.map((bytes, place) => bytes.equals(readFileSync(join(grid.dir, 'out', String(place)))));
  expect([status, areSame]).toEqual([0, [true, true, true, true]]);
});

test.skipIf(availableParallelism() < 2)("a program of two processes keeps to the policy's one core", async () => {
  const grid = await startGrid({ policy: testPolicy({ cores: 1 }) });
  await grid.startAgent({ slots: availableParallelism() });
  const burn = 'timeout 3 sh -c "while :; do :; done"';
  const script = `TIMEFORMAT=%P; { time { ${burn} & ${burn}; wait; }; } 2>&1`;
  grid.write('burn.sh', script);
  const { stdout } = await grid.run([
    'run',
    '--range',
    '1..1',
    '-o',
    '-',
    '--file',
    'burn.sh',
    '--',
    'bash',
    'burn.sh',
  ]);
  expect(Number(JSON.parse(stdout).output)).toSatisfy((percent) => percent > 0 && percent < 105);
});
