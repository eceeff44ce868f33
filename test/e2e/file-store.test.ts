// The coordinator's side of files, with agents and clients whose every request the test writes.
import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { newId, systemClock } from '@idlegrid/basics';
import { startCoordinator } from '@idlegrid/coordinator';
import { Endpoint } from '@idlegrid/endpoint';
import { encodeFrame, parseLink } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import {
  blockOf,
  commandOf,
  fileOf,
  openFileJob,
  outputsOf,
  put,
  read,
  resultOf,
  shelved,
} from '../support/file-jobs.ts';
import { planOfOneRecord, submitFiles, submitWithToolkit, taskWithToolkit } from '../support/file-jobs.ts';
import { work, workRecords } from '../support/file-jobs.ts';
import { startGrid, TestGrid, testPolicy } from '../support/grid.ts';
import { databaseOfRun } from '../support/postgres-run.ts';
import { recordsOf, ScriptedAgent } from '../support/scripted-agent.ts';
import { describeGridWithPostgres } from '../support/stores.ts';

const day = 86_400_000;
const folderOf = (grid: TestGrid) => join(grid.dataDir, 'files');

/** A grid in this process, whose calendar the test can move on. */
async function startGridWithCalendar() {
  const grid = new TestGrid([]);
  const ahead = { epochMs: 0, elapsedMs: 0 };
  const clock = {
    ...systemClock,
    epochMs: () => Date.now() + ahead.epochMs,
    elapsedMs: () => performance.now() + ahead.elapsedMs,
  };
  const listen = { host: '127.0.0.1', port: 0 };
  const coordinator = await startCoordinator({
    dataDir: grid.dataDir,
    databaseUrl: await databaseOfRun(),
    listen,
    clock,
    quiet: true,
  });
  onTestFinished(() => coordinator.close());
  grid.api = new Endpoint(parseLink(coordinator.adminLink));
  await grid.applyPolicy(testPolicy());
  return { grid, ahead };
}

test('an upload goes on where it stopped, after a kill too, and counts only if it matches its hash', async () => {
  const grid = await startGrid();
  const file = fileOf(randomBytes(3000));
  const send = async (offset: number, data: Buffer, api = grid.api) =>
    (await api.call('putFileParts', { body: encodeFrame([{ ...file, offset, data }]) })).have[0];

  expect(await send(0, file.data.subarray(0, 1000))).toBe(1000);
  expect(await send(1000, Buffer.alloc(2000))).toBe(null);
  expect(await send(0, Buffer.alloc(3001))).toBe(null);
  expect(await send(0, file.data.subarray(0, 1000))).toBe(1000);
  const other = new Endpoint(parseLink(await grid.createLink({ role: 'submit', team: 'default' })));
  expect(await send(1000, Buffer.alloc(1000), other), 'nobody adds to the upload of another').toBe(0);
  other.close();

  await grid.coordinator.kill();
  await grid.serve();
  const id = await openFileJob(grid.api);
  const sendBlock = () => grid.api.call('putBlock', { id, number: 0, body: blockOf({ a: file.data }) });
  await expect(sendBlock()).rejects.toMatchObject({ status: 412 });
  expect(await send(0, Buffer.alloc(0))).toBe(1000);
  expect(await send(2000, file.data.subarray(2000))).toBe(1000);
  expect(await send(1000, file.data.subarray(1000))).toBe(3000);
  expect(await send(0, Buffer.alloc(3000)), 'a whole file is never written again').toBe(3000);
  await sendBlock();
  expect(await put(grid.api, '')).toEqual([0]);
});

test('an agent reads only the files that are leased to it, and uploads only for a task that gives files', async () => {
  const grid = await startGrid();
  const [agent, idle] = [await ScriptedAgent.start(grid, 'pc', ['here']), await ScriptedAgent.start(grid, 'idle')];
  const elsewhere = await submitFiles(grid.api, { secret: 'other' }, '{path}', { pool: 'nowhere' });
  const files = Object.fromEntries(Array.from({ length: 40 }, (_, number) => [`f${number}`, `text${number}`]));
  const id = await submitFiles(grid.api, files, '{path}', { pool: 'here' });
  const lease = await agent.next('lease');

  expect(await read(agent.api, id, 0, 5)).toBe('text0');
  await expect(read(agent.api, id, 0, 6)).rejects.toMatchObject({ status: 416 });
  for (const refused of [
    read(agent.api, id, 39, 5),
    read(agent.api, elsewhere, 0, 5),
    read(idle.api, id, 0, 5),
    put(idle.uploaderFor(lease), 'x'),
    put(agent.api, 'x'),
  ].map((each) => each.catch((error) => error))) {
    expect(await refused).toMatchObject({ status: 403 });
  }
  await work(agent, lease, (text) => text.toUpperCase());
  await expect(read(agent.api, id, 0, 5)).rejects.toMatchObject({ status: 403 });
  await expect(agent.api.call('listOutputs', { id, from: 0 })).rejects.toMatchObject({ status: 403 });
  const viewer = new Endpoint(parseLink(await grid.createLink({ role: 'view' })));
  await expect(read(viewer, id, 0, 5)).rejects.toMatchObject({ status: 403 });
  await expect(viewer.call('listFiles', { id, from: 0, limit: 5 })).rejects.toMatchObject({ status: 403 });
  viewer.close();
});

test('a PC that lies about a name, a size or a hash harms nothing', async () => {
  const grid = await startGrid();
  const { hash, bytes } = fileOf('lie');
  const member = (path: string) => ({ path, hash, bytes });
  const lies = {
    '{stem}.out': [
      { hash, bytes: 2 },
      { hash, bytes: 4 },
      fileOf('never sent').hash,
      { hash: '../../idlegrid.db', bytes },
      { hash: fileOf('not').hash, bytes },
      { members: [] },
    ],
    '{stem}/': [
      { hash, bytes },
      ...[['../x'], ['/x'], ['a/./b'], ['a\0'], ['a', 'a'], ['a', 'a/b']].map((paths) => ({
        members: paths.map(member),
      })),
    ],
  };
  let liars = 0;
  for (const [output, results] of Object.entries(lies)) {
    const id = await submitFiles(grid.api, { 'a.txt': 'a' }, output);
    const tell = async (result: unknown) => {
      const agent = await ScriptedAgent.start(grid, `pc-${liars++}`);
      const lease = await agent.next('lease');
      await put(agent.uploaderFor(lease), 'lie');
      const { refusal } = await agent.report(lease, 0, [JSON.stringify(result)]);
      await grid.api.call('controlAgent', { name: `pc-${liars - 1}`, body: { action: 'revoke' } });
      return refusal;
    };
    for (const result of results) expect(await tell(result), JSON.stringify(result)).toBeTypeOf('string');
    expect(await grid.job(id)).toMatchObject({ done: 0, endedAt: null });

    const isFolder = output.endsWith('/');
    expect(
      await tell({
        path: '../../elsewhere',
        ...(isFolder ? { members: [member('in/x'), { path: 'empty' }] } : { hash, bytes }),
      }),
    ).toBeUndefined();
    expect(await outputsOf(grid.api, id)).toEqual({ [isFolder ? 'a/in/x' : 'a.out']: 'lie' });
    expect((await grid.api.call('listOutputs', { id, from: 0 })).outputs[0]!.folders).toEqual(
      isFolder ? ['a', 'a/empty'] : [],
    );
  }
});

test('inputs go once they have results, outputs a week after they were fetched, and the rest with their job', async () => {
  const { grid, ahead } = await startGridWithCalendar();
  const all = ['a', 'b', 'c', 'bad', 'A', 'B', 'C'];
  const onShelf = () => expect.poll(() => shelved(folderOf(grid), ...all));
  const agent = await ScriptedAgent.start(grid, 'pc');
  const id = await submitFiles(grid.api, { a: 'a', b: 'b', c: 'c', d: 'bad' }, '{path}.out');
  const sharing = await submitFiles(grid.api, { again: 'c' }, undefined, { pool: 'nowhere' });
  await workRecords(agent, 3);
  await onShelf().toEqual(['a', 'c', 'bad', 'A', 'B', 'C']); // One done record stays, to test PCs with.
  await agent.report(await agent.next('lease'), 3, ['!{"name":"Error","message":"no","final":true}']);
  await onShelf().toEqual(['c', 'bad', 'A', 'B', 'C']);
  expect(await grid.api.call('listFiles', { id, from: 2, limit: 5 })).toMatchObject([
    { name: 'c', state: 'done', outputs: [{ path: 'c.out', bytes: 1 }] },
    { name: 'd', state: 'rejected', error: { message: 'no' }, outputs: [] },
  ]);

  await grid.api.call('markFetched', { id, body: { indexes: [0] } });
  ahead.epochMs = 2 * day;
  await grid.api.call('markFetched', { id, body: { indexes: [0, 1] } });
  ahead.epochMs = 8 * day;
  await onShelf().toEqual(['c', 'bad', 'B', 'C']);
  expect(await outputsOf(grid.api, id)).toEqual({ 'b.out': 'B', 'c.out': 'C' });
  await expect(read(grid.api, id, 0, 1)).rejects.toThrow(/kept for a week/);
  ahead.epochMs = 400 * day;
  await onShelf().toEqual(['c', 'bad', 'C']);

  await grid.api.call('deleteJob', { id });
  await onShelf().toEqual(['c']);
  await grid.api.call('controlJob', { id: sharing, body: { action: 'cancel' } });
  await grid.api.call('deleteJob', { id: sharing });
  await onShelf().toEqual([]);
});

test('a toolkit stays while a job or a schedule has it, and for two weeks after', async () => {
  const { grid, ahead } = await startGridWithCalendar();
  const api = new Endpoint(parseLink(await grid.createLink({ role: 'submit', team: 'payroll' })));
  onTestFinished(() => api.close());
  const onShelfAfter = (days: number) => {
    Object.assign(ahead, { epochMs: days * day, elapsedMs: ahead.elapsedMs + 600_000 });
    return expect.poll(() => shelved(folderOf(grid), 'scheduled', 'waiting', 'early', 'late'));
  };
  const cancel = (id: string) => api.call('controlJob', { id, body: { action: 'cancel' } });
  const schedule = { cron: '0 0 29 2 *', timezone: 'UTC', overlap: false, catchUp: false, plan: planOfOneRecord() };
  const putSchedule = () =>
    api.call('putSchedule', { name: 'leap', body: { ...schedule, tasks: [taskWithToolkit('scheduled')] } });
  await expect(putSchedule()).rejects.toMatchObject({ status: 412 });
  await put(api, 'scheduled');
  await putSchedule();
  await submitWithToolkit(api, 'waiting');
  await cancel(await submitWithToolkit(api, 'early'));
  ahead.epochMs = 2 * day;
  const late = await submitWithToolkit(api, 'late');
  await cancel(late);
  await onShelfAfter(15).toEqual(['scheduled', 'waiting', 'late']);
  await onShelfAfter(17).toEqual(['scheduled', 'waiting']);
});

test('an agent fetches only the toolkits of its leases, and a lost one fails its job with the cause', async () => {
  const grid = await startGrid();
  const [agent, idle] = [await ScriptedAgent.start(grid, 'pc', ['here']), await ScriptedAgent.start(grid, 'idle')];
  const fetch = (api: Endpoint, content: string, number = 0) =>
    api.call('getToolkitPart', { hash: fileOf(content).hash, number }).then(String, ({ status }) => status);
  await submitWithToolkit(grid.api, 'other', { pool: 'nowhere' });
  const id = await submitWithToolkit(grid.api, 'own', { pool: 'here' });
  await agent.next('lease');
  const tries = [
    fetch(agent.api, 'own'),
    fetch(agent.api, 'own', 1),
    fetch(agent.api, 'other'),
    fetch(idle.api, 'own'),
  ];
  expect(await Promise.all([...tries, fetch(grid.api, 'own')])).toEqual(['own', 416, 403, 403, 403]);
  rmSync(join(folderOf(grid), fileOf('own').hash.slice(0, 2)), { recursive: true });
  expect(await fetch(agent.api, 'own')).toBe(410);
  expect((await grid.job(id)).error?.message).toContain('toolkit is no longer');
});

test('uploads that no job got are swept away in time, and nothing else is', async () => {
  const { grid, ahead } = await startGridWithCalendar();
  await submitFiles(grid.api, { a: 'named' }, undefined, { pool: 'nowhere' });
  await put(grid.api, 'orphan');
  await grid.api.call('putFileParts', {
    body: encodeFrame([{ ...fileOf('half'), offset: 0, data: Buffer.from('ha') }]),
  });
  grid.write('grid/files/partial/notes.txt', 'Not ours.');
  await expect
    .poll(() => {
      Object.assign(ahead, { epochMs: 2 * day, elapsedMs: ahead.elapsedMs + 3_600_000 });
      return [shelved(folderOf(grid), 'named', 'orphan'), readdirSync(join(folderOf(grid), 'partial'))];
    })
    .toEqual([['named'], ['notes.txt']]);
});

test('with --verify, no output is given until it is checked, and those of an outvoted PC are made again', async () => {
  const grid = await startGrid();
  const liar = await ScriptedAgent.start(grid, 'liar');
  const id = await submitFiles(grid.api, { a: 'a' }, '{path}', { verify: 1 });
  await workRecords(liar, 1, () => 'wrong');
  expect(await outputsOf(grid.api, id)).toEqual({});
  await expect(read(grid.api, id, 0, 5)).rejects.toMatchObject({ status: 410 });
  for (const name of ['first', 'second']) {
    const agent = await ScriptedAgent.start(grid, name);
    void workRecords(agent, 2).catch(() => {});
  }
  await expect.poll(() => grid.job(id)).toMatchObject({ state: 'done', verification: { wrongAgents: ['liar'] } });
  expect(await outputsOf(grid.api, id)).toEqual({ a: 'A' });
  await expect.poll(() => shelved(folderOf(grid), 'a', 'A')).toEqual(['A']);
});

test('the records of a postponed lease go to others, and its outputs still count where they come first', async () => {
  const grid = await startGrid();
  const inUse = await ScriptedAgent.start(grid, 'in use');
  const id = await submitFiles(grid.api, { a: 'a' }, '{path}');
  const lease = await inUse.next('lease');
  const capacity = { slots: 0, memoryBytes: 2 ** 32, reason: 'in use', sandbox: 'full' } as const;
  inUse.send({ type: 'capacity', capacity }, { type: 'postponed', lease: lease.lease });
  const other = await ScriptedAgent.start(grid, 'other');
  expect(await other.next('lease')).toMatchObject({ job: id, first: 0 });
  await put(inUse.uploaderFor(lease), 'early');
  await inUse.report(lease, 0, [resultOf('early')]);
  expect(await outputsOf(grid.api, id)).toEqual({ a: 'early' });
});

test('an agent that has lost its outputs to a kill is not benched for the pieces that name them', async () => {
  const grid = await startGrid();
  const agent = await ScriptedAgent.enrol(grid, 'pc');
  await agent.connect({ capacity: { slots: 4 } });
  await submitFiles(grid.api, { a: 'a', b: 'b', c: 'c', d: 'd' }, '{path}');
  const leases = await Array.fromAsync({ length: 4 }, () => agent.next('lease'));
  agent.socket.terminate();
  agent.instance = newId();
  await agent.connect({ leases: leases.map(({ lease }) => lease), capacity: { slots: 0 } });
  for (const lease of leases)
    expect((await agent.report(lease, lease.first, [resultOf('lost')])).refusal).toMatch(/not on the coordinator/);
  expect((await grid.agent('pc'))!.benched).toBe(false);
});

test('a map gets the files of the map before it, unless two would have one output', async () => {
  const grid = await startGrid();
  const agent = await ScriptedAgent.start(grid, 'pc');
  const run = async (output: string) => {
    const [id, last] = [newId(), newId()];
    const tasks = [{ ...commandOf('{}/'), words: ['split'] }, commandOf(output)];
    const jobs = [
      { kind: 'map', task: 0, input: { from: 'list', records: ['"book"'] } },
      { kind: 'map', id: last, task: 1, input: { from: 'previous' } },
    ];
    await grid.api.call('submit', { body: { tasks, plans: [{ kind: 'chain', id, jobs } as never] } });
    const lease = await agent.next('lease');
    await put(agent.uploaderFor(lease), 'one', 'two');
    const members = [
      { path: 'b/page.txt', ...JSON.parse(resultOf('two')) },
      { path: 'a/page.txt', ...JSON.parse(resultOf('one')) },
      { path: 'none' },
    ];
    await agent.report(lease, 0, [JSON.stringify({ members })]);
    return { id, last };
  };
  const { last } = await run('{dir}.up');
  await workRecords(agent, 2);
  expect(await outputsOf(grid.api, last)).toEqual({ 'book/a.up': 'ONE', 'book/b.up': 'TWO' });
  for (const [output, cause] of [
    ['{name}', /two records have the output page.txt/],
    ['{nope}', /no placeholder \{nope\}/],
  ] as const) {
    const { id } = await run(output);
    await expect.poll(async () => (await grid.job(id)).error?.message).toMatch(cause);
  }
});

test('a backup holds the files, and a restored grid finishes the job', async () => {
  const grid = await startGrid();
  const large = 'b'.repeat(2_500_000);
  const id = await submitFiles(grid.api, { a: 'a', b: large, c: '' }, '{path}');
  await workRecords(await ScriptedAgent.start(grid, 'pc'), 2);
  await submitWithToolkit(grid.api, 'toolkit', { pool: 'nowhere' });
  expect((await grid.run(['backup', 'grid.backup'])).status).toBe(0);
  await grid.coordinator.kill();

  const restored = new TestGrid(['--files', join(grid.dir, 'new files')]);
  restored.databaseUrl = '';
  const restore = (files: string) => grid.run(['restore', 'grid.backup', '--data', restored.dataDir, '--files', files]);
  expect((await restore(folderOf(grid))).stderr).toContain('the folder of files of another grid');
  expect((await restore('new files')).status).toBe(0);
  await restored.serve();
  await restored.api.call('controlAgent', { name: 'pc', body: { action: 'revoke' } });
  await workRecords(await ScriptedAgent.start(restored, 'new pc'), 1);
  expect(await outputsOf(restored.api, id)).toEqual({ a: 'A', b: large.toUpperCase(), c: '' });
  expect(shelved(folderOf(grid), 'A')).toEqual(['A']);
  expect(shelved(join(grid.dir, 'new files'), 'toolkit')).toEqual(['toolkit']);
});

test('a file that is gone from the folder fails its job with the cause, and another grid cannot take the folder', async () => {
  const grid = await startGrid();
  const id = await submitFiles(grid.api, { a: 'a' }, '{path}');
  const stranger = await grid.run([
    'serve',
    '--data',
    'stranger',
    '--listen',
    '127.0.0.1:0',
    '--files',
    folderOf(grid),
  ]);
  expect(stranger.stderr).toContain('the folder of files of another grid');
  rmSync(join(folderOf(grid), fileOf('a').hash.slice(0, 2)), { recursive: true });
  const agent = await ScriptedAgent.start(grid, 'pc');
  expect(recordsOf(await agent.next('lease'))).toMatchObject([{ path: 'a' }]);
  await expect(read(agent.api, id, 0, 1)).rejects.toMatchObject({ status: 410 });
  expect((await grid.job(id)).error?.message).toContain("missing from the coordinator's folder");
});

test('an upload is refused before its first byte where the disk lacks room', async () => {
  const grid = await startGrid({ serveArgs: ['--keep-free-disk', '1000000GB'] });
  const ask = { ...fileOf('a'), offset: 0, data: Buffer.alloc(0) };
  await expect(grid.api.call('putFileParts', { body: encodeFrame([ask]) })).rejects.toMatchObject({ status: 507 });
});

test("an agent's uploads are told to keep to max_transfer", async () => {
  const grid = await startGrid({ policy: testPolicy({ max_transfer: '40KB/s' }) });
  await submitFiles(grid.api, { a: 'a' }, '{path}');
  const agent = await ScriptedAgent.start(grid, 'pc');
  const { lease } = await agent.next('lease');
  const reply = await agent.api.call('putFileParts', {
    lease,
    body: encodeFrame([{ ...fileOf(randomBytes(4 * 2 ** 20)), offset: 0 }]),
  });
  expect(reply.nextBytes).toBe(10 * 1024);
  expect(reply.waitMs).toBeGreaterThan(60_000);
});

describeGridWithPostgres('a standby', (server) => {
  test('goes on with files only in the folder that holds them, and with another loses nothing', async () => {
    const grid = new TestGrid([]);
    const options = {
      databaseUrl: await server().freshDatabase(),
      listen: { host: '127.0.0.1', port: 0 },
      quiet: true,
    };
    const lead = async (name: string, filesDir?: string) => {
      const coordinator = await startCoordinator({ ...options, dataDir: join(grid.dir, name), filesDir });
      onTestFinished(() => coordinator.close());
      grid.api?.close();
      grid.api = new Endpoint(parseLink(coordinator.adminLink));
      return coordinator;
    };
    const first = await lead('first', join(grid.dir, 'share'));
    await grid.applyPolicy(testPolicy());
    const id = await submitFiles(grid.api, { a: 'a' }, '{path}');
    await workRecords(await ScriptedAgent.start(grid, 'pc'), 1);
    await first.close();

    const forgetful = await lead('second');
    await expect(outputsOf(grid.api, id)).rejects.toThrow(/the same --files/);
    await expect(put(grid.api, 'new')).rejects.toThrow(/the same --files/);
    await forgetful.close();

    await lead('second', join(grid.dir, 'share'));
    expect(await outputsOf(grid.api, id)).toEqual({ a: 'A' });
  });
});
