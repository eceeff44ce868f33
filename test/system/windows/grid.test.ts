// The packaged executable, started by hand, on a grid whose coordinator and other agent run on this machine.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { longRecordMs } from '@idlegrid/protocol';
import { afterAll, beforeAll, expect, inject, onTestFailed, onTestFinished, test } from 'vitest';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { isWine, Pc } from './pc.ts';

let pc;
beforeAll(async () => void (pc = await Pc.boot()));
afterAll(() => pc?.shutDown());

async function startWindowsAgent(grid) {
  const link = await grid.createLink({ role: 'agent', pools: ['windows'] });
  const data = pc.path(join(grid.dir, 'windows agent'));
  const executable = pc.path(inject('executable'));
  const agent = pc.start(executable, [
    'run',
    '--join',
    link,
    '--data',
    data,
    '--name',
    'win',
    '--slots',
    '1',
    '--dedicated',
  ]);
  onTestFailed(() => console.error(agent.output()));
  onTestFinished(() => (agent.kill(), agent.ended));
  await expect.poll(async () => (await grid.agent('win'))?.sandbox ?? null).not.toBeNull();
  return { ask: (command) => pc.attempt(executable, [command, '--data', data]) };
}

/** Arithmetic, dates, text and hashing. Math.sin and its kind are left out: JavaScript lets their last digit vary. */
const task = `
import { createHash } from 'node:crypto';
import { rate } from './rate.cjs';
export default async function ({ id, name }) {
  if (id % 97 === 0) throw new Error('unlucky ' + id);
  if (id % 50 === 1) return undefined;
  console.log('at work');
  await new Promise((resolve) => setTimeout(resolve, 10));
  return {
    id,
    name: name.toUpperCase().normalize('NFD'),
    ratio: (Math.sqrt(id) * id) / 7 + id / 3,
    day: new Date(id * 86_400_000).toISOString(),
    money: new Intl.NumberFormat('de-DE', { minimumFractionDigits: 2 }).format(id * 1234.5),
    local: [String(new Date(2024, 2, id)), new Date(id * 86_400_000).toLocaleString(), (id * rate).toLocaleString()].join(' '),
    hash: createHash('sha256').update(name).digest('hex').slice(0, 12),
  };
}`;
const people = ['id,name', ...Array.from({ length: 600 }, (_, at) => `${at + 1},"Zoë ""${at}"", straße\n東京"`)].join(
  '\n',
);

test('it enrols, and alone or in turn with a Linux agent gives the same bytes', async () => {
  const grid = await startGrid({ policy: testPolicy({ sandbox: isWine ? 'basic' : 'full' }) });
  await Promise.all([startWindowsAgent(grid), grid.startAgent({ name: 'lin', pools: ['linux'] })]);
  expect((await grid.agent('win')).machine.os).toBe('Windows_NT');
  grid.write('task.mjs', task);
  grid.write('rate.cjs', "exports.rate = require('./rate.json') * require('path').basename(__filename).length;");
  grid.write('rate.json', '1234.5');
  grid.write('people.csv', people);
  const outputsOf = async (name, ...args) => {
    const { status, stderr } = await grid.run(
      ['run', 'task.mjs', '--input', 'people.csv', '--output', `${name}.csv`, '--name', name, ...args],
      { env: { TZ: 'Europe/Tirane', LC_ALL: 'sv_SE.UTF-8' } },
    );
    expect(status, stderr).toBe(3);
    return [grid.read(`${name}.csv`), grid.read(`${name}.csv.rejects.jsonl`)];
  };

  const reference = await outputsOf('linux', '--pool', 'linux');
  expect(reference[0]).toContain('STRASSE');
  expect(reference[0]).toContain('centraleuropeisk sommartid');
  expect(await outputsOf('windows', '--pool', 'windows')).toEqual(reference);

  // They take turns, or the Linux agent could finish the job before an emulated runner has started.
  const control = (name, action) => grid.api.call('controlAgent', { name, body: { action } });
  const shared = async () => (await grid.api.call('listJobs', {})).find(({ name }) => name === 'both');
  await control('lin', 'pause');
  const outputs = outputsOf('both');
  await expect.poll(async () => (await shared())?.done ?? 0).toBeGreaterThan(0);
  await Promise.all([control('win', 'pause'), control('lin', 'resume')]);
  expect(await outputs).toEqual(reference);
  const { id } = await shared();
  const workers = (await grid.api.call('getLogs', { id })).map(({ agent }) => agent);
  expect(new Set(workers)).toEqual(new Set(['win', 'lin']));
});

test("runners share a job's files with the cache", async () => {
  const grid = await startGrid({ policy: testPolicy({ sandbox: isWine ? 'basic' : 'full' }) });
  await startWindowsAgent(grid);
  grid.write('in.txt', 'one\n');
  grid.write('task.mjs', "import { statSync } from 'node:fs'; export default () => String(statSync('in.txt').nlink);");
  const { stdout, stderr } = await grid.run([
    'run',
    'task.mjs',
    '--input',
    'in.txt',
    '--file',
    'in.txt',
    '--output',
    '-',
  ]);
  expect(stdout, stderr).toBe('2\n');
});

test('a package that reads its own files runs, in the basic sandbox too', async () => {
  const grid = await startGrid({ policy: testPolicy({ sandbox: isWine ? 'basic' : 'full' }) });
  await startWindowsAgent(grid);
  mkdirSync(join(grid.dir, 'node_modules/data'), { recursive: true });
  grid.write('node_modules/data/word', 'po');
  grid.write(
    'node_modules/data/index.js',
    "module.exports = () => require('fs').readFileSync(__dirname + '/word', 'utf8');",
  );
  grid.write('task.mjs', "export { default } from 'data';");
  const { stdout, stderr } = await grid.run([
    'run',
    'task.mjs',
    '--range',
    '1..1',
    '-o',
    '-',
    '--output-format',
    'jsonl',
  ]);
  expect(stdout, stderr).toBe('"po"\n');
});

test('a long record is frozen, holds still, and goes on where it was', async () => {
  const policy = (more) => testPolicy({ sandbox: isWine ? 'basic' : 'full', hold_for: '1h', ...more });
  const grid = await startGrid({ policy: policy() });
  const agent = await startWindowsAgent(grid);
  // It spins, and ends only once it has seen its clock leap.
  grid.write(
    'task.mjs',
    `export default () => {
      const start = performance.now();
      for (let last = start, hasSaid = false; ; ) {
        const now = performance.now();
        if (hasSaid && now - last > 4000) return 'thawed';
        if (!hasSaid && now - start > ${longRecordMs}) hasSaid = !console.log('long');
        last = now;
      }
    };`,
  );
  const run = grid.start(['run', 'task.mjs', '--range', '1..1', '--retries', '0', '--output', '-']);
  await expect.poll(() => grid.api.call('listJobs', {})).toHaveLength(1);
  const [{ id }] = await grid.api.call('listJobs', {});
  await expect.poll(() => grid.api.call('getLogs', { id })).toMatchObject([{ text: 'long\n' }]);

  await grid.applyPolicy(policy({ cores: 0 }));
  await expect.poll(async () => (await grid.agent('win')).held?.records).toBe(1);
  const heldMs = performance.now();
  expect((await agent.ask('status')).output).toContain('It holds 1 unfinished record');
  await expect.poll(() => performance.now() - heldMs).toBeGreaterThan(4000);
  await grid.applyPolicy(policy());
  expect(await run.ended).toMatchObject({ status: 0, stdout: expect.stringContaining('thawed') });
  expect((await grid.job(id)).interruptions).toMatchObject({ count: 1, held: 1, lostMs: 0 });
});

test.runIf(isWine)(
  'with no AppContainer to be had, it takes no work under the default sandbox, and says why',
  async () => {
    const grid = await startGrid({ policy: testPolicy() });
    const agent = await startWindowsAgent(grid);
    grid.write('task.mjs', 'export default (line) => line;');
    grid.write('in.txt', 'one\n');
    const id = await grid.submit(['task.mjs', '--input', 'in.txt']);

    await expect
      .poll(() => grid.agent('win'))
      .toMatchObject({
        state: 'waiting',
        sandbox: 'none',
        reason: 'its sandbox does not work',
        warnings: [expect.stringMatching(/AppContainer/)],
      });
    const doctor = await agent.ask('doctor');
    expect(doctor.status).toBe(1);
    expect(doctor.output).toMatch(/FAIL +sandbox.*AppContainer[^]*sandbox = "basic"/);
    expect((await grid.job(id)).done).toBe(0);

    await grid.applyPolicy(testPolicy({ sandbox: 'basic' }));
    await expect.poll(async () => (await grid.job(id)).done).toBe(1);
    expect((await grid.run(['agents'])).stdout).toContain('basic');
  },
);

test('the executable that an office signs runs no script of a user', async () => {
  writeFileSync(join(pc.dir, 'script.cjs'), "console.log('the script ran')");
  for (const args of [['--node-options=--require ./script.cjs'], ['runner']]) {
    const { status, output } = await pc.attempt(pc.path(inject('executable')), args, {
      NODE_OPTIONS: '--require ./script.cjs',
    });
    expect([status, output]).toEqual([2, expect.stringMatching(/^error: unknown/)]);
  }
});
