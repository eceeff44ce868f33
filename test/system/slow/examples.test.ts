import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { describeNeeding, testNeeding } from '../../support/needs.ts';
import { idlegridBin } from '../../support/processes.ts';
import { UserShell } from '../../support/user-shell.ts';

const root = join(import.meta.dirname, '../../..');
const examples = join(root, 'examples');

async function outputOf(folder: string, ...command: string[]) {
  const { status, stdout, stderr } = await new UserShell().run(command, { cwd: join(examples, folder) });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

test('npm start cleans the addresses', async () => {
  expect(await outputOf('..', 'npm', '--silent', 'start')).toBe(`id,address,postcode
001,12 High Street,SW1A 1AA
002,"Flat 3, 7 Mill Road",M1 1AE
004,"221 Station Avenue, Rear Entrance",B33 8TH
005,5 Church Lane,CR2 6XH
`);
});

test('word-count', async () => {
  expect(await outputOf('word-count', process.execPath, 'main.ts')).toBe('printer: 3\npassword: 2\n');
});

test('invoices', async () => {
  expect(await outputOf('invoices', process.execPath, 'main.ts')).toBe(
    'Invoice 4242 does not add up.\nAudited 10 pages, up to invoice 7000.\n',
  );
});

describeNeeding(['python3'], 'python', () => {
  test('scores the reviews', async () => {
    const args = ['run', '--exec', 'python3 score.py', '--file', 'score.py', '-i', 'reviews.jsonl', '-o', '-'];
    const lines = (await outputOf('python', idlegridBin, ...args)).trim().split('\n');
    expect(lines.map((line) => JSON.parse(line).score)).toEqual([2, -2, 0]);
  });
});

testNeeding(['convert'], 'the photos are shrunk as ImageMagick alone would, and only once', async () => {
  const shell = new UserShell();
  mkdirSync(join(shell.dir, 'bin'));
  symlinkSync(idlegridBin, join(shell.dir, 'bin/idlegrid'));
  const env = { PATH: join(shell.dir, 'bin') + delimiter + process.env.PATH };
  const run = () => shell.run(['sh', join(examples, 'photos/run.sh')], { env });
  expect((await run()).stderr).toContain('2 records = 2 results');
  execFileSync('convert', ['photos/summer/at the lake.jpg', '-resize', '400x', 'loop.webp'], { cwd: shell.dir });
  const read = (path: string) => readFileSync(join(shell.dir, path));
  expect(read('small/summer/at the lake.webp')).toEqual(read('loop.webp'));
  expect((await run()).stderr).toMatch(/^Nothing to do: 2 records up to date/);
  expect(shell.leftovers).toEqual([]);
});

testNeeding(['ffmpeg', 'convert'], 'a video becomes thumbnails', async () => {
  const shell = new UserShell();
  const { stdout, stderr } = await shell.run([process.execPath, join(examples, 'videos/main.ts')]);
  expect(stdout, stderr).toBe('Made 3 thumbnails.\n');
  expect(readdirSync(join(shell.dir, 'thumbnails/test card'))).toEqual(['001.jpg', '002.jpg', '003.jpg']);
});

testNeeding(['python3'], 'the sweep gives a row for each combination', async () => {
  const line = 'run --sweep rate=0.02,0.05 --sweep years=1..2 --file savings.py -o - --output-format csv';
  expect(await outputOf('sweep', idlegridBin, ...`${line} -- python3 savings.py {rate} {years}`.split(' '))).toBe(
    'rate,years,output\n0.02,1,1020.00\n0.02,2,1040.40\n0.05,1,1050.00\n0.05,2,1102.50\n',
  );
});

test('the simulation agrees with theory', async () => {
  const args = ['run', 'queue.ts', '--range', '1..2', '--param', 'customers=2000000', '-o', '-'];
  const runs = (await outputOf('simulation', idlegridBin, ...args)).trim().split('\n');
  expect(runs.map((line) => Math.round(JSON.parse(line).meanWaitMinutes))).toEqual([16, 16]);
});

testNeeding(['bwrap'], 'the nightly schedule counts customers by district', async () => {
  const DROP = join(examples, 'addresses');
  const grid = await startGrid({ serveArgs: ['--open-folder', DROP] });
  await grid.startAgent();
  const add = [
    'schedule',
    'add',
    'nightly',
    join(examples, 'nightly/workflow.ts'),
    '--cron',
    '* * * * * *',
    '--retain',
    '30d',
  ];
  expect(await grid.run(add, { env: { DROP } })).toMatchObject({ status: 0 });
  const lastJob = async () => (await grid.api.call('listSchedules', {}))[0].lastJob;
  await expect.poll(lastJob).not.toBeNull();
  const { stdout } = await grid.run(['results', await lastJob()]);
  expect(JSON.parse(stdout)).toEqual({ SW1A: 1, M1: 1, B33: 1, CR2: 1 });
});

test('the examples compile', async () => {
  expect(await outputOf('.', process.execPath, join(root, 'node_modules/typescript/bin/tsc'))).toBe('');
});
