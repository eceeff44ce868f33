// What the simulation cannot show: the words that people read, the API's refusals, and real databases.
import { join } from 'node:path';
import { newId } from '@idlegrid/basics';
import { eventsSocketPath, type Plan, type Task } from '@idlegrid/protocol';
import { chain, group, map } from '@idlegrid/sdk';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { stepLimits } from '../../coordinator/common/batch.ts';
import { connect, upTo } from '../support/client.ts';
import { startGrid, testPolicy, TestGrid } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { pcMark, startMarkedAgent } from '../support/odd-pc.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

const cat: Task = { kind: 'program', command: 'cat', files: [], params: {} };
const oneRecord = { kind: 'map', task: 0, input: { from: 'list', records: ['1'] } } satisfies Plan;

async function submit(grid: TestGrid, plan: Plan) {
  return (await grid.api.call('submit', { body: { tasks: [cat], plans: [plan] } })).ids[0]!;
}

describeNeeding(['bwrap'], 'with real agents', () => {
  test('a job that one PC fails waits for the paused one, and shows the error only to those who may see data', async () => {
    const grid = await startGrid();
    grid.write(
      'task.ts',
      `export default (n) => { if (${pcMark} === 7) throw new Error('No module fuzzy'); return n }`,
    );
    await Promise.all([startMarkedAgent(grid, 'bad', 7), startMarkedAgent(grid, 'good', 22)]);
    await grid.api.call('controlAgent', { name: 'good', body: { action: 'pause' } });
    const run = grid.start(['run', 'task.ts', '--range', '1..2', '--retries', '0', '--output', 'out.jsonl']);
    const newest = async () => (await grid.api.call('listJobs', {}))[0];
    await expect.poll(async () => (await newest())?.reason ?? '').toMatch(/only failed/);

    const { id } = (await newest())!;
    const env = { IDLEGRID_LINK: await grid.createLink({ role: 'view' }) };
    const [author, viewer] = await Promise.all([grid.run(['job', id]), grid.run(['job', id], { env })]);
    expect(author.stdout).toMatch(/only failed on bad: No module fuzzy\. It waits up to .* paused by the admin \(1\)/);
    expect(viewer.stdout).toMatch(/only failed on bad\. It waits/);
    expect(viewer.stdout + viewer.stderr).not.toContain('fuzzy');

    await grid.api.call('controlAgent', { name: 'good', body: { action: 'resume' } });
    expect((await run.ended).status).toBe(0);
    expect(grid.read('out.jsonl')).toBe('1\n2\n');
  });
});

test('no step takes over from a map with rejections, unless its author allows them or a retry mends them', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, 'export const read = (n) => n, sum = () => 0;');
  const agent = await ScriptedAgent.start(grid, 'pc');
  const answer = async (line: string) => agent.report(await agent.next('lease'), 0, [line]);
  const unreadable = `!${JSON.stringify({ name: 'Error', message: 'Unreadable.', final: true })}`;

  const strict = await client.submit(chain(map(tasks.read, [1]), tasks.sum()));
  await answer(unreadable);
  await expect(strict.result()).rejects.toThrow(
    /rejected 1 record, so the step "sum" would get only a part.*maxRejects/,
  );
  await strict.retry();
  await answer('1');
  await answer('"whole"');
  expect(await strict.result()).toBe('whole');

  const lenient = await client.submit(chain(map(tasks.read, [1]).with({ maxRejects: 1 }), tasks.sum()));
  await answer(unreadable);
  await answer('"a part"');
  expect(await lenient.result()).toBe('a part');
});

test("a key gives the job that holds it only to the same task, and another's is refused by name", async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, 'export const add = (a, b) => a + b, backUp = () => {};');
  const holder = await client.submit(tasks.backUp().with({ key: 'nightly' }));
  for (const isRestarted of [false, true]) {
    if (isRestarted) await grid.coordinator.kill().then(() => grid.serve());
    expect((await client.submit(tasks.backUp().with({ key: 'nightly' }))).id).toBe(holder.id);
    await expect(client.submit(tasks.add(1, 2).with({ key: 'nightly' }))).rejects.toThrow(
      `The key "nightly" is held by job ${holder.id} (backUp)`,
    );
  }
});

test('a workflow of several steps is submitted, cancelled, retried and deleted, and each order may be resent', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, 'export const same = (n) => n;');
  const calls = stepLimits.rows + 50;
  const { id } = await client.submit(group(upTo(calls).map((n) => tasks.same(n))));
  const unfinished = async () => (await grid.api.call('getFleet', {})).unfinishedJobs;
  const twice = async (send: (order: string) => Promise<unknown>, order = newId()) => {
    await send(order);
    await send(order);
  };
  const control = (action: 'cancel' | 'retry') => (order: string) =>
    grid.api.call('controlJob', { id, order, body: { action } });
  expect(await unfinished()).toBe(1 + calls);

  await twice(control('cancel'));
  await expect.poll(unfinished).toBe(0);
  await twice(control('retry'));
  expect(await unfinished()).toBe(1 + calls);
  await expect(control('retry')(newId())).rejects.toThrow(/has not ended/);

  await twice(control('cancel'));
  await twice((order) => grid.api.call('deleteJob', { id, order }));
  await expect(grid.api.call('deleteJob', { id, order: newId() })).rejects.toThrow(/There is no job/);
  expect(await unfinished()).toBe(0);
});

test('a job says that the PCs which allow the network are offline, and a stop saves when PCs were last seen', async () => {
  const grid = await startGrid({ policy: testPolicy({}, '[pool.lab]\nnetwork = true') });
  const [lab] = await Promise.all([ScriptedAgent.start(grid, 'lab-pc', ['lab']), ScriptedAgent.start(grid, 'desk')]);
  lab.socket.close();
  await expect.poll(async () => (await grid.agent('lab-pc'))!.state).toBe('offline');
  const id = await submit(grid, { ...oneRecord, options: { network: true } });
  expect((await grid.job(id)).reason).toBe('The PCs that it fits are offline: lab-pc.');

  const stoppedAt = Date.now();
  await grid.coordinator.kill('SIGTERM');
  await grid.serve();
  const desk = (await grid.agent('desk'))!;
  expect(desk.state).toBe('offline');
  expect(desk.lastSeenAt).toBeGreaterThanOrEqual(stoppedAt);
});

test("a database's URL is refused as the coordinator's input, and is repeated nowhere", async () => {
  const grid = await startGrid();
  const plan: Plan = { ...oneRecord, input: { from: 'server', path: 'postgres://me:hunter2@127.0.0.1/crm', read: {} } };
  const body = { cron: '0 2 * * *', timezone: 'UTC', overlap: false, catchUp: true, tasks: [cat], plan };
  const refusal = /^The coordinator stores no database's login(?![^]*hunter2)/;
  await expect(submit(grid, plan)).rejects.toThrow(refusal);
  await expect(grid.api.call('putSchedule', { name: 'nightly', body })).rejects.toThrow(refusal);
  expect([await grid.api.call('listJobs', {}), await grid.api.call('listSchedules', {})]).toEqual([[], []]);
  expect(JSON.stringify(await grid.api.call('listAudit', {})) + grid.coordinator.stderr).not.toContain('hunter2');
});

test('the log says why a piece was refused, and why a socket could not be opened', async () => {
  const grid = new TestGrid([]);
  grid.databaseUrl = '';
  await grid.serve();
  const agent = await ScriptedAgent.start(grid, 'pc');
  await submit(grid, oneRecord);
  const lease = await agent.next('lease');
  expect(await agent.report({ lease: newId() }, 0, ['1'])).toMatchObject({ isLate: true });
  expect(await agent.report(lease, 5, ['1'])).not.toHaveProperty('isLate');
  await grid.coordinator.says(/"agent":"pc".*piece refused: The piece does not fit its lease/);
  expect(grid.coordinator.stderr.match(/piece refused/g)).toHaveLength(1);

  const database = new Sqlite(join(grid.dataDir, 'idlegrid.db'));
  onTestFinished(() => void database.close());
  database.exec('alter table tokens rename to mislaid');
  await expect(grid.api.openSocket(eventsSocketPath, () => {})).rejects.toThrow(/Its log says why/);
  await grid.coordinator.says(new RegExp(`no such table: tokens.*"path":"${eventsSocketPath}"`));
});
