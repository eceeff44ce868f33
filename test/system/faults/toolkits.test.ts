// A toolkit on its way, through kills, yields and full disks. The task must find every byte of it.
import { execFileSync } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import { globSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { systemClock } from '@idlegrid/basics';
import { startCoordinator } from '@idlegrid/coordinator';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink, platforms } from '@idlegrid/protocol';
import tar from 'tar-stream';
import { expect, onTestFinished, test } from 'vitest';
import { planOfOneRecord, put, shelved, submitWithToolkit, taskWithToolkit } from '../../support/file-jobs.ts';
import { startGrid, TestGrid, testPolicy } from '../../support/grid.ts';
import { agentBin } from '../../support/processes.ts';
import { mountSmallDisk } from '../../support/small-disk.ts';
import { describeGridWithPostgres } from '../../support/stores.ts';

const MB = 2 ** 20;
const digest = 'find . -type f | LC_ALL=C sort | xargs sha256sum | sha256sum';

/** Gives the arguments of a job that prints the digest of all that its toolkit holds, and what it must print. */
function writeToolkit(grid: TestGrid, name: string, { smallFiles = 0, randomMB = 0, zeroMB = 0 }) {
  const dir = join(grid.dir, name);
  mkdirSync(join(dir, 'bin'), { recursive: true });
  writeFileSync(join(dir, 'bin/digest'), `#!/bin/sh\ncd "$IDLEGRID_TOOLKIT" && ${digest}\n`, { mode: 0o755 });
  for (let number = 0; number < smallFiles; number++) writeFileSync(join(dir, `small-${number}`), `${number}`);
  writeFileSync(join(dir, 'random'), randomBytes(randomMB * MB));
  writeFileSync(join(dir, 'zeros'), Buffer.alloc(zeroMB * MB));
  const expected = execFileSync('sh', ['-c', digest], { cwd: dir, encoding: 'utf8' });
  const args = ['run', '--range', '1..1', '--toolkit', name, '--retries', '0', '--output', `${name}-out/{}`];
  return {
    start: (...more: string[]) => grid.start([...args, ...more, '--', 'digest']),
    async expectWhole({ ended }) {
      const { status, stderr } = await ended;
      expect([status, status === 0 && grid.read(`${name}-out/1`)], stderr).toEqual([0, expected]);
    },
  };
}

const until = (happens: () => unknown) => expect.poll(happens, { interval: 2 }).toBeTruthy();
const sizeOf = (pattern: string) =>
  globSync(pattern).map((path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0)[0] ?? 0;

test('kills and yields, while it is sent, fetched and unpacked, cost only time, and none of it counts as a timeout', async () => {
  const grid = await startGrid({ policy: testPolicy({ max_transfer: '6MB/s' }) });
  const job = writeToolkit(grid, 'tools', { smallFiles: 3000, randomMB: 40 });
  const sent = () => sizeOf(join(grid.dataDir, 'files/partial/*'));
  const killed = job.start();
  await until(() => sent() > 8 * MB);
  await killed.kill();
  let leastSent = sent();
  const run = job.start('--timeout', '4s');
  await until(() => ((leastSent = Math.min(leastSent, sent() || leastSent)), /is submitted/.test(run.stderr)));
  expect(leastSent).toBeGreaterThan(8 * MB);

  let agent = await grid.startAgent({ name: 'pc' });
  const cache = join(agent.dataDir, 'cache');
  const atTheDesk = (order: string) => grid.spawn([process.execPath, agentBin, order, '--data', agent.dataDir]).ended;
  const fetched = () => sizeOf(join(cache, `${'?'.repeat(64)}.part`));
  await until(() => fetched() > 4 * MB);
  await atTheDesk('pause');
  const fetchedAtPause = fetched();
  expect(fetchedAtPause).toBeLessThan(40 * MB); // It keeps to max_transfer.
  await grid.coordinator.kill();
  await grid.serve();
  expect(fetched()).toBeLessThanOrEqual(fetchedAtPause + MB);
  await atTheDesk('resume');
  await until(() => fetched() !== fetchedAtPause);
  expect(fetched()).toBeGreaterThanOrEqual(fetchedAtPause - MB);

  await until(() => globSync('*-*.part/small-1', { cwd: cache }).length > 0);
  await agent.kill();
  expect(globSync('*-*', { cwd: cache })).toEqual([expect.stringMatching(/\.part$/)]);
  agent = await grid.startAgent({ name: 'pc' });
  await job.expectWhole(run);
  expect(readdirSync(cache)).toEqual([expect.stringMatching(/-\d+$/)]);
});

test("a PC's small disk gives up its old toolkit for a new one, and one that never fits goes to another PC", async () => {
  const grid = await startGrid({ policy: testPolicy({ keep_free_disk: '8MB' }) });
  mountSmallDisk(join(grid.dir, 'agent small'));
  const agent = await grid.startAgent({ name: 'small' });
  for (const zeroMB of [25, 26]) {
    const job = writeToolkit(grid, `tools-${zeroMB}`, { zeroMB });
    await job.expectWhole(job.start());
  }
  expect(readdirSync(join(agent.dataDir, 'cache'))).toEqual([expect.stringMatching(/-27$/)]);

  const job = writeToolkit(grid, 'large', { zeroMB: 42 });
  const run = job.start();
  await run.says(/software takes 42MB of disk space, and the most that one can spare is (3\d|40)(\.\d)?MB/);
  // Meanwhile it keeps what it has, and goes on with other jobs.
  const other = writeToolkit(grid, 'tools-26', { zeroMB: 26 });
  await other.expectWhole(other.start('--force'));
  expect(agent.stderr + agent.stdout).not.toMatch(/low on disk space/);
  await grid.startAgent();
  await job.expectWhole(run);
});

test('a toolkit that was damaged while the agent was off is unpacked again', async () => {
  const grid = await startGrid();
  const job = writeToolkit(grid, 'tools', { smallFiles: 3, randomMB: 2 });
  let agent = await grid.startAgent({ name: 'pc' });
  await job.expectWhole(job.start());
  const folder = globSync(join(agent.dataDir, 'cache/*-*'))[0]!;
  async function runAfter(damage: () => void) {
    await agent.kill('SIGTERM');
    damage();
    const before = statSync(join(folder, 'zeros')).ctimeMs;
    agent = await grid.startAgent({ name: 'pc' });
    await job.expectWhole(job.start('--force'));
    return statSync(join(folder, 'zeros')).ctimeMs === before ? 'kept' : 'unpacked';
  }
  expect(await runAfter(() => writeFileSync(join(folder, 'random'), Buffer.alloc(2 * MB)))).toBe('unpacked');
  expect(await runAfter(() => rmSync(join(folder, 'small-1')))).toBe('unpacked');
  expect(await runAfter(() => {})).toBe('kept');
});

describeGridWithPostgres('a standby', (server) => {
  test('serves the rest of a toolkit that the leader had begun to send', async () => {
    const grid = new TestGrid([]);
    const network = `127.${randomInt(1, 255)}.${randomInt(256)}`;
    const addresses = [`${network}.1:17443`, `${network}.2:17443`];
    const shared = ['--database', await server().freshDatabase(), '--files', 'share', '--advertise', addresses.join()];
    const coordinators = [];
    for (const address of addresses) {
      coordinators.push(grid.start(['serve', '--data', address, '--listen', address, ...shared]));
      await coordinators.at(-1)!.says(/is listening/);
    }
    grid.link = grid.read(`${addresses[0]}/admin.link`).trim();
    grid.api = new Endpoint(parseLink(grid.link));
    await grid.applyPolicy(testPolicy({ max_transfer: '6MB/s' }));
    const agent = await grid.startAgent();
    const job = writeToolkit(grid, 'tools', { randomMB: 24 });
    const run = job.start();
    await until(() => sizeOf(join(agent.dataDir, `cache/${'?'.repeat(64)}.part`)) > 2 * MB);
    await coordinators[0]!.kill();
    expect(globSync('cache/*-*', { cwd: agent.dataDir })).toEqual([]);
    await job.expectWhole(run);
  });
});

test('an archive that would write elsewhere fails its job, and leaves nothing on the PC', async () => {
  const grid = await startGrid();
  const agent = await grid.startAgent();
  const pack = tar.pack();
  pack.entry({ name: 'door', type: 'symlink', linkname: agent.dataDir });
  pack.entry({ name: 'door/planted' }, 'x');
  pack.finalize();
  const archive = gzipSync(await buffer(pack));
  await put(grid.api, archive);
  const body = { tasks: [taskWithToolkit(archive, [...platforms])], plans: [planOfOneRecord()] };
  const [id] = (await grid.api.call('submit', { body })).ids;
  await expect.poll(async () => (await grid.job(id!)).error?.message).toContain('"door/planted" is refused');
  expect(globSync(['planted', 'cache/*-*'], { cwd: agent.dataDir })).toEqual([]);
});

test("the coordinator's full disk gives up the toolkit that has been unused the longest, and none that is needed", async () => {
  const grid = new TestGrid([]);
  const filesDir = join(grid.dir, 'files');
  mountSmallDisk(filesDir);
  let aheadMs = 0;
  const clock = { ...systemClock, epochMs: () => Date.now() + aheadMs };
  const listen = { host: '127.0.0.1', port: 0 };
  const coordinator = await startCoordinator({
    dataDir: grid.dataDir,
    filesDir,
    keepFreeDiskBytes: 37 * MB,
    listen,
    clock,
    quiet: true,
  });
  onTestFinished(() => coordinator.close());
  grid.api = new Endpoint(parseLink(coordinator.adminLink));
  const [needed, old, recent, newest] = ['n', 'o', 'r', 'w'].map((letter) => letter.repeat(3 * MB));
  for (const content of [needed, old, recent]) {
    const id = await submitWithToolkit(grid.api, content);
    if (content !== needed) await grid.api.call('controlJob', { id, body: { action: 'cancel' } });
    aheadMs += 3_600_000;
  }
  await expect(put(grid.api, newest)).rejects.toMatchObject({ status: 507 });
  await until(() => shelved(filesDir, old).length === 0);
  await put(grid.api, newest);
  expect(shelved(filesDir, needed, old, recent, newest).map((content) => content[0])).toEqual(['n', 'r', 'w']);
});
