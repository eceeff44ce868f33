import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { submitCommand } from '../../support/file-jobs.ts';
import { startGrid, TestGrid, testPolicy } from '../../support/grid.ts';
import { mountSmallDisk } from '../../support/small-disk.ts';
import { writeSlowJob } from './slow-job.ts';

async function startJob(grid: TestGrid, args: string[]) {
  const run = grid.start(args);
  const id = (await run.says(/Job (\w+) is submitted/))[1]!;
  await expect.poll(async () => (await grid.job(id)).done).toBeGreaterThan(0);
  return run;
}

test("the coordinator's disk fills up mid-job: new jobs are refused, and the running one loses nothing", async () => {
  const grid = new TestGrid(['--keep-free-disk', '8MB']);
  const disk = mountSmallDisk(grid.dataDir);
  await grid.serve();
  await grid.applyPolicy(testPolicy());
  await grid.startAgent();
  const job = writeSlowJob(grid, 4000, 1);
  const run = await startJob(grid, job.args);

  disk.fill();
  const another = { body: { tasks: [], plans: [{ kind: 'group' as const, jobs: [] }] } };
  await expect(grid.api.call('submit', another)).rejects.toThrow(
    /takes no new jobs|disk is full|cannot use its database/,
  );
  await grid.coordinator.says(/SQLITE_FULL/);
  disk.free();
  await job.expectWhole(run.ended);
  expect(await grid.api.call('listJobs', {})).toHaveLength(1);
});

test("an agent's disk fills up while the coordinator is away", async () => {
  const grid = await startGrid();
  const disk = mountSmallDisk(join(grid.dir, 'agent pc'));
  const agent = await grid.startAgent({ name: 'pc' });
  const job = writeSlowJob(grid, 4000, 1);
  const run = await startJob(grid, job.args);

  disk.fill();
  await grid.coordinator.kill();
  await agent.says(/no space|disk/i);
  await grid.serve();
  await job.expectWhole(run.ended);
});

test('a damaged outbox and cache cost only time', async () => {
  const grid = await startGrid();
  const agent = await grid.startAgent({ name: 'pc' });
  const job = writeSlowJob(grid, 4000, 1);
  const run = await startJob(grid, job.args);
  const filesIn = (folder: string) =>
    readdirSync(join(agent.dataDir, folder), { recursive: true, encoding: 'utf8' })
      .map((name) => join(agent.dataDir, folder, name))
      .filter((path) => statSync(path).isFile() && statSync(path).size > 0);

  await grid.coordinator.kill();
  await expect.poll(() => filesIn('outbox')).not.toEqual([]);
  await agent.kill();
  expect(filesIn('cache')).not.toEqual([]);
  for (const file of [...filesIn('outbox'), ...filesIn('cache')]) {
    const bytes = readFileSync(file);
    bytes[bytes.length >> 1]! ^= 1;
    writeFileSync(file, bytes);
  }
  await grid.serve();
  await grid.startAgent({ name: 'pc' });
  await job.expectWhole(run.ended);
});

test.each([
  ['the command fails and clears up', 'head -c 60000000 /dev/zero >$1 || (rm $1; exit 1)'],
  ['the command does not notice', 'head -c 60000000 /dev/zero >$1; true'],
  ['the spool has no room', 'head -c 30000000 /dev/zero >$1'],
])("an output does not fit a PC's disk, and %s: another PC does the record", async (_, script) => {
  const grid = await startGrid();
  mountSmallDisk(join(grid.dir, 'agent small'));
  const small = await grid.startAgent({ name: 'small' });
  const id = await submitCommand(grid.api, ['sh', '-c', script, 'sh', '{out}'], { a: '' }, '{path}');
  await expect.poll(async () => (await grid.agent('small'))?.reason).toContain('low on disk space');
  expect((await grid.api.call('listFiles', { id, from: 0, limit: 1 }))[0]).not.toHaveProperty('error');
  await expect.poll(() => readdirSync(join(small.dataDir, 'outputs'))).toEqual([]);

  await grid.startAgent();
  await expect.poll(async () => (await grid.job(id)).state).toBe('done');
  const { outputs } = await grid.api.call('listOutputs', { id, from: 0 });
  expect(outputs[0]!.files[0]!.bytes).toBe(Number(/\d{8}/.exec(script)![0]));
});
