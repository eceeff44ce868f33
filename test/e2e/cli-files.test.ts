// Commands and modules over files, as an author meets them on a real grid.
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { chain, command, eachFile, Grid, map, remaining } from '../../dist/index.js';
import { startGrid } from '../support/grid.ts';
import { testNeeding } from '../support/needs.ts';
import { idlegridBin } from '../support/processes.ts';

const names = ['-dash.txt', 'a b.txt', 'deep/é\'"$(x).txt', 'what?:*.txt'];

async function gridWithFiles() {
  const grid = await startGrid();
  mkdirSync(join(grid.dir, 'in/deep'), { recursive: true });
  for (const name of names) grid.write(`in/${name}`, `text of ${name}`);
  const copiesIn = (folder: string) => names.map((name) => grid.read(`${folder}/${name}`));
  return { grid, copiesIn, texts: names.map((name) => `text of ${name}`) };
}

testNeeding(['bwrap'], 'outputs arrive after Ctrl-C, here or elsewhere, and are not made twice', async () => {
  const { grid, copiesIn, texts } = await gridWithFiles();
  const copy = ['run', '--each', 'in', '--output', 'out/{path}', '--', 'cp', '{in}', '{out}'];
  const first = grid.start(copy);
  const [, id] = await first.says(/Job (\w+) is submitted/);
  await first.says(/^0\/4 {2}waiting[^(]*$/m);
  expect((await first.kill('SIGINT')).stderr).toContain(`To reattach: idlegrid wait ${id} --output out/`);

  await grid.startAgent();
  const [here, elsewhere] = await Promise.all([
    grid.run(['wait', id, '--output', 'out/']),
    grid.run(['results', id, '--output', 'elsewhere/{path}']),
  ]);
  expect([here.status, elsewhere.status], here.stderr + elsewhere.stderr).toEqual([0, 0]);
  expect([copiesIn('out'), copiesIn('elsewhere')]).toEqual([texts, texts]);
  expect(await grid.run(copy)).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Nothing to do: 4 records/) });
  expect(await grid.api.call('listJobs', {})).toMatchObject([{ name: 'cp' }]);

  // A disk that is full leaves the output on the coordinator.
  grid.write('in/a b.txt', 'x'.repeat(200_000));
  const second = await grid.submit(copy.slice(1));
  mkdirSync(join(grid.dir, 'tiny'));
  const tiny = ['bwrap', '--dev-bind', '/', '/', '--size', '65536', '--tmpfs', join(grid.dir, 'tiny')];
  const wait = [process.execPath, idlegridBin, 'wait', second, '--output', 'tiny'];
  const full = await grid.spawn([...tiny, ...wait], { env: { IDLEGRID_LINK: grid.link } }).ended;
  expect(full).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/disk is full[^]*idlegrid wait \w+ --output/),
  });
  expect((await grid.run(['wait', second, '--output', 'out'])).stderr).toContain('1 record = 1 result');
  expect(grid.read('out/a b.txt')).toHaveLength(200_000);
});

testNeeding(['bwrap'], 'the SDK runs commands, modules and chains over files', async () => {
  const { grid: office, copiesIn, texts } = await gridWithFiles();
  await office.startAgent({ slots: 2 });
  await using grid = await Grid.connect(office.link);
  const at = (path: string) => join(office.dir, path);
  const capitals = texts.map((text) => text.replace(/[a-z]/g, (letter) => letter.toUpperCase()));
  const upper = command('sh', '-c', 'tr a-z A-Z > "$0"', '{out}');

  const job = await grid.submit(map(upper, eachFile(at('in'))));
  await expect(job.save(at('in'), { force: true })).rejects.toThrow(/among the inputs/);
  await expect(grid.job(job.id).save(at('in'))).rejects.toThrow(/is there already, and differs/);
  expect(await job.save(at('upper'))).toEqual({ results: 4, skipped: 0, rejected: 0 });
  expect([copiesIn('upper'), copiesIn('in')]).toEqual([capitals, texts]);

  const rows = await grid.submit(map(command('wc', '-c'), eachFile(at('in'))));
  await expect(rows.save(at('in/a b.txt'))).rejects.toThrow(/among the inputs/);
  await rows.save(at('sizes.csv'));
  expect(office.read('sizes.csv')).toMatch(/^path,output\n-dash.txt,17\na b.txt,15\n/);

  const split = command('sh', '-c', 'mkdir "$0/empty"; split -b 8 - "$0/"', '{out}');
  const steps = chain(map(upper, eachFile(at('in/a*'))), map(split).with({ output: at('parts/{stem}/') }));
  await (await grid.submit(steps)).save();
  expect([readdirSync(at('parts/a b')), office.read('parts/a b/ab')]).toEqual([['aa', 'ab', 'empty'], 'A B.TXT']);

  const source = `import { readFileSync } from 'node:fs';
    export default ({ path, name }) => {
      if (name[0] === '-') throw new Error('no dashes');
      return name[0] === 'a' ? undefined : readFileSync(path);
    };`;
  const { default: task } = await grid.load(office.write('task.js', source));
  const nightly = map(task, eachFile(at('in'))).with({ output: at('out/{path}'), retries: 0 });
  const saved = await (await grid.submit((await remaining(nightly)).workflow)).save();
  expect(saved).toEqual({ results: 2, skipped: 1, rejected: 1, rejectsFile: at('out/.idlegrid/rejects.jsonl') });
  expect(JSON.parse(office.read('out/.idlegrid/rejects.jsonl'))).toMatchObject({ record: { path: '-dash.txt' } });
  expect((await remaining(nightly)).upToDate).toBe(3);
  rmSync(at('in/-dash.txt'));
  expect(await remaining(nightly)).toEqual({ workflow: undefined, upToDate: 3 });
  expect((await remaining(nightly.with({ params: { other: '1' } }))).workflow).toBeDefined();
  expect(existsSync(at('out/.idlegrid/rejects.jsonl'))).toBe(false);
});

testNeeding(['bwrap'], "a run that has only last night's bad files to do rejects them again", async () => {
  const { grid } = await gridWithFiles();
  await grid.startAgent();
  const job = ['--each', '~/in', '--output', '~/out/{path}', '--retries', '0', '--', 'grep', 'deep'];
  const night = () => grid.run(['run', ...job], { env: { HOME: grid.dir } });
  expect(await night()).toMatchObject({
    status: 3,
    stderr: expect.stringContaining('1 result + 0 skipped + 3 rejected'),
  });
  expect(await night()).toMatchObject({ status: 3, stderr: expect.stringContaining('0 skipped + 3 rejected') });
  expect(grid.read('out/.idlegrid/rejects.jsonl').match(/"path"/g)).toHaveLength(3);
});

testNeeding(['bwrap'], 'a sweep gives rows, from run and from a schedule', async () => {
  const grid = await startGrid();
  await grid.startAgent();
  grid.write('model.sh', 'echo "$1 and $2"');
  const job = ['--sweep', 'rate=0.10,x', '--sweep', 'seed=1..2', '--file', 'model.sh'];
  const words = ['--', 'sh', 'model.sh', '{rate}', '{seed}'];
  const [run, added] = await Promise.all([
    grid.run(['run', ...job, '--output', 'runs.csv', ...words]),
    grid.run(['schedule', 'add', 'nightly', '--cron', '* * * * * *', ...job, '--output', '{rate}/{seed}', ...words]),
  ]);
  expect([run.status, added.status], run.stderr + added.stderr).toEqual([0, 0]);
  expect(grid.read('runs.csv')).toBe(
    'rate,seed,output\n0.10,1,0.10 and 1\n0.10,2,0.10 and 2\nx,1,x and 1\nx,2,x and 2\n',
  );
  const lastJob = async () => (await grid.api.call('listSchedules', {}))[0].lastJob;
  await expect.poll(lastJob).not.toBeNull();
  await grid.run(['results', await lastJob(), '--output', 'fired']);
  expect(grid.read('fired/0.10/2')).toBe('0.10 and 2\n');
});
