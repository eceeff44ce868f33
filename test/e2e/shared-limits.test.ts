// No team can use one of the grid's limits up for the others.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { startCoordinator } from '@idlegrid/coordinator';
import { Endpoint } from '@idlegrid/endpoint';
import { limits, parseLink } from '@idlegrid/protocol';
import { command, eachServerFile, Grid, map } from '@idlegrid/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { commandOf, planOfOneRecord, put } from '../support/file-jobs.ts';
import { startGrid } from '../support/grid.ts';
import { tempDir } from '../support/temp-dir.ts';

/** A coordinator in this process, with low limits. Each child of its notes that it has started, and never ends. */
async function serveTwoTeams() {
  const dir = tempDir();
  const usual = { ...limits };
  Object.assign(limits, { unfinishedJobs: 100, schedules: 2 });
  const coordinator = await startCoordinator({
    dataDir: join(dir, 'grid'),
    listen: { host: '127.0.0.1', port: 0 },
    childCommand: ['sh', '-c', `touch "${dir}/child$$"; exec sleep 60`],
    quiet: true,
  });
  const admin = new Endpoint(parseLink(coordinator.adminLink));
  const memberOf = async (team: string) => {
    const link = parseLink(
      (await admin.call('createToken', { body: { role: 'submit', team, pools: [], many: false } })).link,
    );
    const api = new Endpoint(link);
    const submit = async (count: number, plan: object = planOfOneRecord()) =>
      (await api.call('submit', { body: { tasks: [commandOf()], plans: Array(count).fill(plan) } })).ids;
    /** Starts a request whose body never comes, and gives its status if it is ever answered. */
    const begin = (method: string, path: string) =>
      new Promise((answered) => {
        const headers = { authorization: `Bearer ${link.token}` };
        const options = { method, headers, rejectUnauthorized: false, agent: false, signal: over.signal };
        request(`https://${link.addresses[0]}/api/jobs/${path}`, options, ({ statusCode }) => answered(statusCode))
          .on('error', () => {})
          .flushHeaders();
      });
    return { api, submit, begin };
  };
  const over = new AbortController();
  const [payroll, sales] = [await memberOf('payroll'), await memberOf('sales')];
  onTestFinished(async () => {
    over.abort();
    for (const api of [admin, payroll.api, sales.api]) api.close();
    await coordinator.close();
    Object.assign(limits, usual);
  });
  const count = (part: string) => readdirSync(dir, { recursive: true }).filter((name) => name.includes(part)).length;
  return { payroll, sales, count };
}

test('where one team has all the unfinished jobs that a grid takes, another has a fiftieth more', async () => {
  const { payroll, sales } = await serveTwoTeams();
  await payroll.submit(100);
  await expect(payroll.submit(1)).rejects.toThrow('100 unfinished jobs');
  const [id] = await sales.submit(2);
  await expect(sales.submit(1)).rejects.toThrow('100 unfinished jobs');
  for (const action of ['cancel', 'retry'] as const) await sales.api.call('controlJob', { id: id!, body: { action } });
  expect(await sales.api.call('getFleet', {})).toMatchObject({ unfinishedJobs: 2 });
});

test('the same holds for schedules', async () => {
  const { payroll, sales } = await serveTwoTeams();
  const yearly = { cron: '0 0 1 1 *', timezone: 'UTC', overlap: true, catchUp: false };
  const body = { ...yearly, tasks: [commandOf()], plan: planOfOneRecord() } as never;
  const add = ({ api }: typeof sales, name: string) => api.call('putSchedule', { name, body });
  for (const name of ['a', 'b', 'b']) await add(payroll, name);
  await add(sales, 'a');
  for (const team of [payroll, sales]) await expect(add(team, 'c')).rejects.toThrow('2 schedules');
  await sales.api.call('deleteSchedule', { name: 'a' });
  await add(sales, 'c');
});

test('and for downloads', async () => {
  const { payroll, sales, count } = await serveTwoTeams();
  const download = async (team: typeof sales) =>
    team.begin('GET', `${(await team.submit(1))[0]}/download?format=csv&partial=true`);
  for (const _ of [1, 2]) void download(payroll);
  await expect.poll(() => count('child')).toBe(2);
  expect(await download(payroll)).toBe(429);
  void download(sales);
  await expect.poll(() => count('child')).toBe(3);
  expect(await download(sales)).toBe(429);
});

test('and for inputs that are uploaded as plain files', async () => {
  const { payroll, sales, count } = await serveTwoTeams();
  const upload = async (team: typeof sales) =>
    team.begin('PUT', `${(await team.submit(1, { kind: 'map', task: 0, input: { from: 'upload' } }))[0]}/input/a.csv`);
  for (let left = 8; left > 0; left--) void upload(payroll);
  await expect.poll(() => count('a.csv')).toBe(8);
  expect(await upload(payroll)).toBe(429);
  void upload(sales);
  await expect.poll(() => count('a.csv')).toBe(9);
  expect(await upload(sales)).toBe(429);
});

test("inputs that wait for room in one team keep no other team's from being read", async () => {
  const grid = await startGrid({ serveArgs: ['--open-folder', '*=drop'] });
  mkdirSync(join(grid.dir, 'drop'));
  grid.write('drop/a', randomBytes(600_000));
  const link = await grid.createLink({ role: 'submit', team: 'payroll' });
  await using payroll = await Grid.connect(link);
  await using sales = await Grid.connect(await grid.createLink({ role: 'submit', team: 'sales' }));
  await grid.api.call('changeTeam', { team: 'payroll', body: { maxStoredBytes: 1_000_000 } });
  const api = new Endpoint(parseLink(link));
  await put(api, randomBytes(600_000)).finally(() => api.close());
  const copy = () => map(command('cat', '{in}'), eachServerFile(join(grid.dir, 'drop')));
  const stuck = await payroll.submitMany([copy(), copy(), copy(), copy()]);
  const job = await sales.submit(copy());
  await expect.poll(() => job.status()).toMatchObject({ total: 1, totalIsFinal: true });
  for (const each of stuck) expect(await each.status()).toMatchObject({ totalIsFinal: false, endedAt: null });
  await expect
    .poll(async () => (await stuck[0]!.status()).reason)
    .toMatch(/Team payroll stores .* limit is .* Its files wait for room/);
});
