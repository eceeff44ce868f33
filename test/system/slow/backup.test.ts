import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { sha256 } from '@idlegrid/basics';
import { blobPartBytes } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { startGrid, type TestGrid } from '../../support/grid.ts';
import { testNeeding } from '../../support/needs.ts';
import { startMidwayJob } from '../../support/midway.ts';
import { describeGridWithPostgres } from '../../support/stores.ts';

const succeeded = { status: 0 };

async function backUp(grid: TestGrid) {
  expect(await grid.run(['backup', 'grid.backup'])).toMatchObject(succeeded);
}

/** Loses the coordinator with its folder, and serves the backup at the same address. */
async function restore(grid: TestGrid, databaseUrl?: string) {
  await grid.coordinator.kill();
  rmSync(grid.dataDir, { recursive: true });
  const env = { IDLEGRID_DATABASE: databaseUrl };
  expect(await grid.run(['restore', 'grid.backup', '--data', grid.dataDir], { env })).toMatchObject(succeeded);
  grid.databaseUrl = databaseUrl;
  await grid.serve();
}

/** More than the sockets on the way can hold, so that a backup has to wait for its reader. */
async function addBulk(grid: TestGrid) {
  for (let number = 0; number < 24; number++) {
    await grid.api.call('putBlobPart', { hash: sha256('bulk'), number, body: randomBytes(blobPartBytes) });
  }
}

describeGridWithPostgres('a backup', (server) => {
  test('moves a grid with a running job to PostgreSQL and back, and links and agents work as before', async () => {
    const grid = await startGrid();
    const firstLink = { env: { IDLEGRID_LINK: grid.link } };
    await grid.startAgent({ name: 'one' });
    const job = await startMidwayJob(grid);
    await backUp(grid);
    await restore(grid, await server().freshDatabase());
    job.endInput();
    expect(await job.run.ended).toMatchObject(succeeded);
    expect(grid.read('out.jsonl')).toBe(job.expected);

    await backUp(grid);
    await restore(grid);
    expect(await grid.run(['results', job.id], firstLink)).toMatchObject({ status: 0, stdout: job.expected });
    const next = await grid.run(['run', 'square.ts', '--range', '3..3', '--output', '-'], firstLink);
    expect(next).toMatchObject({ status: 0, stdout: '{"n":3,"square":9}\n' });
  });
});

testNeeding(
  ['bwrap'],
  'after an older backup is restored, agents drop their newer leases and the lost work is done again',
  async () => {
    const grid = await startGrid();
    await grid.startAgent({ name: 'one' });
    const job = await startMidwayJob(grid);
    grid.write('grid.backup', await grid.api.call('takeBackup', {}));
    // The agent reports more, and then fills its one slot with a lease that the backup knows nothing of.
    const { done } = await grid.job(job.id);
    await expect.poll(async () => (await grid.job(job.id)).done).toBeGreaterThanOrEqual(Math.min(done + 20, 500));
    grid.write('endless.ts', 'export default () => new Promise((done) => setTimeout(done, 3_600_000));');
    const newer = await grid.submit(['endless.ts', '--range', '1..1', '--priority', '9']);
    await expect.poll(async () => (await grid.job(newer)).chunks).toMatchObject([{ started: true }]);

    await restore(grid);
    job.endInput();
    expect(await job.run.ended).toMatchObject(succeeded);
    expect(grid.read('out.jsonl')).toBe(job.expected);
    expect(await grid.api.call('listJobs', {})).toMatchObject([{ id: job.id, done: 600, results: 600 }]);
  },
);

test('a backup is for admins, is audited, and is private to its owner', async () => {
  const grid = await startGrid();
  const file = grid.write('grid.backup', 'an older one');
  const env = { IDLEGRID_LINK: await grid.createLink({ role: 'submit' }) };
  expect(await grid.run(['backup', file], { env })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('role admin'),
  });
  expect((await grid.run(['backup', 'absent/grid.backup'])).stderr).toMatch(/^Cannot write absent.*Check the path/);
  await backUp(grid);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await grid.api.call('listAudit', {})).filter(({ action }) => action === 'back up')).toHaveLength(1);

  const onto = await grid.run(['restore', file, '--data', grid.dataDir]);
  expect(onto).toMatchObject({ status: 1, stderr: expect.stringContaining('already serving') });
  expect((await grid.run(['restore', 'absent', '--data', 'new'])).stderr).toMatch(/^Cannot read absent/);
});

test('a slow backup is of one moment and holds nothing up, and one that is dropped frees its place', async () => {
  const grid = await startGrid();
  await addBulk(grid);
  const [slow, dropped] = [await grid.api.stream('takeBackup', {}), await grid.api.stream('takeBackup', {})];
  await expect(grid.api.stream('takeBackup', {})).rejects.toThrow(/2 backups are under way/);
  await grid.createLink({ role: 'view', name: 'made meanwhile' });
  dropped.destroy();
  await expect.poll(async () => (await grid.api.stream('takeBackup', {})).destroy().destroyed).toBe(true);

  const content = gunzipSync(await buffer(slow));
  expect(content.includes('back up')).toBe(true);
  expect(content.includes('made meanwhile')).toBe(false);
});

test('a backup that is cut off leaves the older file as it was', async () => {
  const grid = await startGrid();
  await addBulk(grid);
  const file = grid.write('grid.backup', 'an older one');
  const drafts = () => readdirSync(grid.dir).filter((name) => name.endsWith('.tmp'));
  const backup = grid.start(['backup', file]);
  const sizeOf = (name: string) => statSync(join(grid.dir, name), { throwIfNoEntry: false })?.size;
  await expect.poll(() => drafts().some(sizeOf), { interval: 2 }).toBe(true);
  await grid.coordinator.kill();
  expect(await backup.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('The backup was cut off') });
  expect(readFileSync(file, 'utf8')).toBe('an older one');
  expect(drafts()).toEqual([]);
});
