// Schedules that read in opened folders and write their outputs.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { command, eachServerFile, map, serverFile, serverQuery } from '@idlegrid/sdk';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../support/client.ts';
import { startGrid } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { postgresPrograms, startPostgres } from '../support/postgres.ts';

const never = '0 0 29 2 *';
const source = `
  export default function shout({ id, name }) {
    if (name === 'bad') throw new Error('a bad name');
    return { id, name: name.toUpperCase() };
  }`;

async function startOffice(...serveArgs: string[]) {
  const grid = await startGrid({ serveArgs: ['--open-folder', 'drop', '--output-folder', 'out', ...serveArgs] });
  const at = (path: string) => join(grid.dir, path);
  for (const folder of ['drop/notes', 'out', 'secret']) mkdirSync(at(folder), { recursive: true });
  const [{ client, tasks }, agent] = await Promise.all([connect(grid, source), grid.startAgent()]);
  async function add(name: string, ...args: string[]) {
    const { status, stderr } = await grid.run(['schedule', 'add', name, '--cron', never, ...args]);
    expect(status, stderr).toBe(0);
  }
  async function fire(name: string, date?: string) {
    const job = await client.runSchedule(name, { date });
    await job.finished().catch(() => {});
    return job.status();
  }
  return { grid, client, shout: tasks.default, agent, at, add, fire };
}

async function startWebhook() {
  const heard: any[] = [];
  const server = createServer(
    (request, response) => void json(request).then((notice) => response.end(String(heard.push(notice)))),
  );
  await new Promise<void>((listening) => server.listen(0, '127.0.0.1', listening));
  onTestFinished(() => void server.close());
  return { heard, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

describeNeeding(['bwrap'], 'a schedule', () => {
  test("writes the day's table, and a missing input or an output in the way is a failed run", async () => {
    const webhook = await startWebhook();
    const { grid, client, at, add, fire } = await startOffice('--webhook', webhook.url);
    await add('nightly', 'tasks.ts', '-i', at('drop/{date}.csv'), '-o', at('out/{date}/people.csv'));
    grid.write('drop/2030-01-07.csv', 'id,name\n1,ada\n2,bad\n');
    const run = await grid.run(['schedule', 'run', 'nightly', '--date', '2030-01-07']);
    expect(run).toMatchObject({ status: 3, stderr: expect.stringContaining(at('out/2030-01-07/people.csv')) });
    expect(grid.read('out/2030-01-07/people.csv')).toMatch(/^id,name\r?\n1,ADA\r?\n$/);
    expect(grid.read('out/2030-01-07/people.csv.rejects.jsonl')).toContain('a bad name');

    const missing = await fire('nightly', '2030-01-08');
    expect(missing.error!.message).toContain(`there is no file ${at('drop/2030-01-08.csv')}`);
    expect(existsSync(at('out/2030-01-08'))).toBe(false);

    grid.write('drop/2030-01-09.csv', 'id,name\n3,eve\n');
    mkdirSync(at('out/2030-01-09/people.csv'), { recursive: true });
    const blocked = await fire('nightly', '2030-01-09');
    expect(blocked).toMatchObject({ state: 'failed', results: 1, schedule: 'nightly' });
    await expect
      .poll(() => webhook.heard.map(({ job }) => [job.schedule, job.cause]))
      .toEqual(
        [undefined, 'its input could not be read', 'its output could not be written'].map((cause) => [
          'nightly',
          cause,
        ]),
      );

    await client.job(missing.id).delete();
    const { stdout } = await grid.run(['schedule', 'history', 'nightly']);
    expect(stdout).toMatch(/2030-01-09 +failed.*is a folder.*\n.*2030-01-08 +failed.*deleted.*\n.*2030-01-07 +done/);
    rmSync(at('out/2030-01-09/people.csv'), { recursive: true });
    await client.job(blocked.id).retry();
    await client.job(blocked.id).finished();
    expect(readdirSync(at('out/2030-01-09'))).toEqual(['people.csv']);
    expect((await client.scheduleHistory('nightly')).map(({ state }) => state)).toEqual(['done', 'failed', 'done']);
  });

  test('makes only the files that are missing or have changed, also across a restart', async () => {
    const { grid, client, agent, at, add, fire } = await startOffice();
    for (const name of ['a', 'b', 'c']) grid.write(`drop/notes/${name}.txt`, name);
    await add(
      'loud',
      '--each',
      at('drop/notes/*.txt'),
      '-o',
      at('out/{date}/{stem}-{date}.up'),
      '--',
      'tr',
      'a-z',
      'A-Z',
    );
    const day = '2030-01-07';
    const made = () => ['a', 'b', 'c'].map((name) => grid.read(`out/${day}/${name}-${day}.up`)).join();
    expect(await fire('loud', day)).toMatchObject({ state: 'done', total: 3 });
    expect(made()).toBe('A,B,C');
    expect(await fire('loud', day)).toMatchObject({ state: 'done', total: 0 });

    grid.write('drop/notes/a.txt', 'again');
    rmSync(at(`out/${day}/b-${day}.up`));
    await agent.kill();
    const job = await client.runSchedule('loud', { date: day });
    await expect(client.runSchedule('loud')).rejects.toThrow(`job ${job.id}, had not ended`);
    await grid.coordinator.kill();
    await grid.serve();
    await grid.startAgent({ name: agent.name });
    expect(await job.result()).toMatchObject({ results: 2 });
    expect(made()).toBe('AGAIN,B,C');

    await add('sweep', '--sweep', 'rate=0.10,0.20', '-o', 'rates/{rate}', '--', 'echo', '{rate}');
    expect([(await fire('sweep')).total, (await fire('sweep')).total]).toEqual([2, 0]);
    expect(grid.read('out/rates/0.10')).toBe('0.10\n');
  });

  test('follows no path or link out of its folders, whenever the link appears', async () => {
    const { grid, client, shout, at, fire } = await startOffice();
    const set = (workflow, options = {}) => client.schedule('s', never, workflow, options);
    const people = map(shout, serverFile('people.csv'));
    const copies = (folder: string) => map(command('cat'), eachServerFile(folder)).with({ output: 'copies/{path}' });
    grid.write('drop/people.csv', 'id,name\n1,ada\n');
    grid.write('secret/a.csv', 'id,name\n1,hidden\n');
    for (const output of [at('drop/a.csv'), '../secret/a.csv', at('out/{date}/../../a.csv')])
      await expect(set(people, { output })).rejects.toThrow(/--output-folder/);
    await expect(set(copies(at('out')))).rejects.toThrow(/--open-folder/);
    await set(people, { output: 'late/a.csv' });
    await expect(client.runSchedule('s', { date: '../secret' })).rejects.toThrow(/must be a day/);

    await grid.api.call('controlAgent', { name: 'pc-1', body: { action: 'pause' } });
    const job = await client.runSchedule('s');
    await expect.poll(async () => (await job.status()).totalIsFinal).toBe(true);
    symlinkSync(at('secret'), at('out/late'));
    await grid.api.call('controlAgent', { name: 'pc-1', body: { action: 'resume' } });
    await expect(job.finished()).rejects.toThrow(/could not be written.*--output-folder/);

    await set(copies('notes'));
    grid.write('drop/notes/fine.txt', 'fine');
    symlinkSync(at('secret/a.csv'), at('drop/notes/link.txt'));
    expect(await fire('s')).toMatchObject({ state: 'done', results: 1, rejected: 1 });
    expect(readdirSync(at('out/copies'))).toEqual(['.idlegrid', 'fine.txt']);
    symlinkSync(at('secret/a.csv'), at('out/copies/.idlegrid/rejects/z.rejects.jsonl'));
    expect((await fire('s')).error!.message).toMatch(/is a link/);
    renameSync(at('drop/notes'), at('drop/old'));
    symlinkSync(at('secret'), at('drop/notes'));
    expect((await fire('s')).error!.message).toMatch(/there is no file notes/);
    expect([readdirSync(at('secret')), grid.read('secret/a.csv')]).toEqual([['a.csv'], 'id,name\n1,hidden\n']);
  });

  test("and a run take the same workflow, with the day's file", async () => {
    const { grid, at, add, fire } = await startOffice();
    const today = new Date().toISOString().slice(0, 10);
    for (const day of [today, new Date(Date.now() + 86_400_000).toISOString().slice(0, 10)])
      grid.write(`drop/${day}.csv`, 'id,name\n1,ada\n2,eve\n');
    grid.write(
      'flow.ts',
      `import { call, chain, map, serverFile } from 'idlegrid/task';
      export const name = (row) => row.name;
      export const join = async (names) => (await Array.fromAsync(names)).join('+');
      export default chain(map(name, serverFile(${JSON.stringify(at('drop/{date}.csv'))})), call(join));`,
    );
    const flow = ['flow.ts', '--timezone', 'UTC'];
    await add('flow', ...flow, '-o', 'names.jsonl');
    const [fired, ...runs] = await Promise.all([
      fire('flow'),
      grid.run(['run', ...flow]),
      grid.run(['run', '--local', ...flow]),
    ]);
    expect([fired.state, grid.read('out/names.jsonl')]).toEqual(['done', '"ada+eve"\n']);
    for (const run of runs) expect(run, run.stderr).toMatchObject({ status: 0, stdout: '"ada+eve"\n' });
  });
});

describeNeeding(['bwrap', ...postgresPrograms], "a schedule's databases", () => {
  test('are those that the admin has opened, and no login is stored', async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const url = await postgres.freshDatabase();
    const named = `postgres://localhost${new URL(url).pathname}`;
    await postgres.sql(url, "create table people as select 1 as id, 'ada' as name, date '2030-01-07' as day");
    const { grid, client, shout, at, fire } = await startOffice('--open-database', url, '--output-database', url);
    const query = "select id, name from people where day = '{date}'";
    const table = { table: 'loud', key: 'id' };
    await client.schedule('server', never, map(shout, serverQuery(named, query)), { output: named, ...table });
    for (const _ of [1, 2]) expect(await fire('server', '2030-01-07')).toMatchObject({ state: 'done', results: 1 });
    expect(await postgres.sql(url, 'select name from loud')).toEqual([{ name: 'ADA' }]);

    const set = (input: string, options = {}) =>
      client.schedule('s', never, map(shout, serverQuery(input, query)), options);
    await expect(set(url)).rejects.toThrow(/stores no database's login(?!.*hush)/);
    await expect(set('postgres://localhost/postgres')).rejects.toThrow(/--open-database/);
    await expect(set('sqlite:../grid/grid.db')).rejects.toThrow(/--open-folder/);
    await expect(set(named, { output: named, table: 'loud' })).rejects.toThrow(/needs --key/);

    new Sqlite(at('drop/shop.db'))
      .exec("create table people as select 2 as id, 'eve' as name, '2030-01-07' as day")
      .close();
    await client.schedule('file', never, map(shout, serverQuery('sqlite:shop.db', query)), {
      output: 'sqlite:loud.db',
      ...table,
    });
    expect(await fire('file', '2030-01-07')).toMatchObject({ state: 'done' });
    const written = new Sqlite(at('out/loud.db'));
    expect(written.prepare('select * from loud').all()).toEqual([{ id: 2, name: 'EVE' }]);
    written.close();
    expect(grid.coordinator.stderr).not.toContain(postgres.password);
  });
});
