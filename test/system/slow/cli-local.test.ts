// idlegrid run with no coordinator, started as a user starts it: through the launcher, on the machine's own Node.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { sha256 } from '@idlegrid/basics';
import { expect, test } from 'vitest';
import { idlegridBin } from '../../support/processes.ts';
import { UserShell } from '../../support/user-shell.ts';

function shellWith(files: Record<string, string | Buffer>) {
  const shell = new UserShell();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(join(shell.dir, name, '..'), { recursive: true });
    writeFileSync(join(shell.dir, name), content);
  }
  const start = (line: string) => shell.start([idlegridBin, ...line.split(' ')]);
  return { shell, start, read: (name: string) => readFileSync(join(shell.dir, name), 'utf8') };
}

test('results, skips and rejections each go to their place, and what the task prints is shown', async () => {
  const { shell, start, read } = shellWith({
    'in.csv': 'Staff\nid,name\n007,ann\n008,\n009,bad\n',
    'task.ts': `interface Row { id: string; name: string }
      export default function (row: Row) {
        if (row.name === 'bad') throw new Error('a bad name');
        console.log('A record was rejected: or so it says, and saw', row.id);
        return row.name ? { ...row, name: row.name.toUpperCase() } : undefined;
      }`,
  });
  const { status, stdout, stderr } = await start(
    'run task.ts --input in.csv --output out.csv --pool sales --output-delimiter ;',
  ).ended;
  expect([status, stdout]).toEqual([3, '']);
  expect(read('out.csv')).toBe('id;name\n007;ANN\n');
  expect(JSON.parse(read('out.csv.rejects.jsonl'))).toEqual({
    line: 5,
    error: 'a bad name',
    record: { id: '009', name: 'bad' },
  });
  expect(stderr.match(/saw \d+|a bad name/g)!.toSorted()).toEqual(['a bad name', 'saw 007', 'saw 008']);
  expect(stderr).toMatch(/--pool is ignored[^]*"Staff", is passed over as a title/);
  expect(stderr).toContain('3 records = 1 result + 1 skipped + 1 rejected');
  expect(stderr).toMatch(/first rejection, at line 5:\nError: a bad name\n +at .*task\.ts:3:/);
  expect(shell.leftovers).toEqual([]);
});

test('params and files reach the task, whatever their size', async () => {
  const large = randomBytes(2.5 * 2 ** 20);
  const { start } = shellWith({
    'assets/large.bin': large,
    'assets/empty.bin': '',
    'task.mjs': `import { context } from 'idlegrid/task'; import { hash } from 'node:crypto'; import { readFileSync } from 'node:fs';
      export default (n) => context().params.lead + hash('sha256', readFileSync(context().file(n ? 'assets/large.bin' : 'assets/empty.bin')));`,
  });
  const run = start('run task.mjs --range 0..1 --file assets --param lead=a=b --output - --output-format text');
  expect(await run.ended).toMatchObject({ status: 0, stdout: `a=b${sha256('')}\na=b${sha256(large)}\n` });
});

test("a task has the submitter's zone and locale, unless --timezone names another zone", async () => {
  const { shell } = shellWith({
    'task.js': `export default () => [new Date('2024-03-01 00:30'), 1.5.toLocaleString()];`,
  });
  const env = { TZ: 'JST-9', LC_ALL: 'de_DE.UTF-8' };
  const run = async (...flags: string[]) =>
    JSON.parse(
      (await shell.run([idlegridBin, 'run', 'task.js', '--range', '1..1', '-o', '-', ...flags], { env })).stdout,
    );
  expect(await Promise.all([run(), run('--timezone', 'America/Chicago')])).toEqual([
    ['2024-02-29T15:30:00.000Z', '1,5'],
    ['2024-03-01T06:30:00.000Z', '1,5'],
  ]);
});

test("a query's rows go in, and the results go to a table", async () => {
  const { shell } = shellWith({ 'task.js': 'export default ({ id, note }) => ({ next: id + 1n, note });' });
  using database = new DatabaseSync(join(shell.dir, 'data.db'), { readBigInts: true });
  database.exec('create table source (id, note); insert into source values (9007199254740993, null)');
  const flags = [
    '-i',
    'sqlite:data.db',
    '--query',
    'select * from source',
    '-o',
    'sqlite:data.db',
    '--table',
    'target',
  ];
  expect(await shell.run([idlegridBin, 'run', 'task.js', ...flags])).toMatchObject({ status: 0 });
  expect(database.prepare('select * from target').all()).toEqual([{ next: 9007199254740994n, note: null }]);
});

test('no records give an empty output, and a task that cannot load fails with its cause', async () => {
  const { start, read } = shellWith({
    'none.jsonl': '',
    'task.js': 'export default (n) => n;',
    'broken.js': `throw new Error('no licence key');\nexport default (n) => n;`,
    'kept.jsonl': 'earlier\n',
  });
  expect((await start('run task.js -i none.jsonl -o out.jsonl').ended).status).toBe(0);
  expect(read('out.jsonl')).toBe('');
  const broken = await start('run broken.js --range 1..5 -o kept.jsonl').ended;
  expect(broken).toMatchObject({ status: 1, stderr: expect.stringMatching(/no licence key[^]*broken\.js:1/) });
  expect(read('kept.jsonl')).toBe('earlier\n');
});

test.each([
  ['run task.js -i in.csv', 2, /--output FILE/],
  ['run task.js --exec cat -i in.csv -o out.csv', 2, /one task/],
  ['run --exec ./task.js -i absent.csv -o out.csv', 1, /add --file \.\/task\.js/],
  ['run task.js -i in.csv -o out.csv --memory 1MB', 2, /It must be at least 64MB/],
  ['run task.js -i in.csv --range 1..2 -o out.csv', 2, /one input/],
  ['run task.js -i in.csv -o ./in.csv', 2, /would replace the input/],
  ['run task.js -i in.csv -o out.csv --timeout 5', 2, /--timeout.*with a unit/],
  ['run task.js -i in.csv --detach', 2, /needs a coordinator/],
  ['run task.js -i absent.csv -o out.csv', 1, /Cannot read absent\.csv/],
  ['run task.js -i in.csv -o absent/out.csv', 1, /Cannot write absent\/out\.csv/],
  ['run named.js -i in.csv -o out.csv', 1, /no default export\. It exports only clean/],
  ['run task.js -i oracle://me:hunter2@db/x --query q -o out.csv', 2, /^--query goes with [^@]*$/],
  ['run task.js -i in.csv -o sqlite:data.db', 2, /needs --table NAME/],
  ['run task.js -i in.csv -o out.csv --verify 5%', 2, /needs other PCs/],
  ['serve --data grid --listen 127.0.0.1:0 --webhook hunter2', 2, /^The webhook must be an [^2]*$/],
  ['jobs', 1, /idlegrid login/],
  ['jbos', 2, /Did you mean jobs/],
])('%s ends with status %i', async (line, status, message) => {
  const { shell, start } = shellWith({
    'in.csv': 'a\n1\n',
    'task.js': 'export default (row) => row;',
    'named.js': 'export const clean = (row) => row;',
  });
  const ended = await start(line).ended;
  expect(ended).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(message) });
  expect(ended.stderr).not.toMatch(/\n +at /);
  expect(shell.leftovers).toEqual([]);
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
  ['SIGKILL', 'SIGKILL'],
] as const)('after %s nothing runs on, and nothing is left', async (signal, status) => {
  const { shell, start } = shellWith({
    'task.js': `export default () => { console.log('working'); return new Promise((done) => setTimeout(done, 1e6)); };`,
  });
  const run = start('run task.js --range 1..5 -o out.jsonl --slots 1');
  await run.says(/working/);
  expect(shell.leftovers).toHaveLength(1);
  // The command and its grid share this standard error, so it closes only when both have gone.
  expect((await run.kill(signal)).status).toBe(status);
  expect(shell.leftovers).toEqual([]);
  expect(existsSync(join(shell.dir, 'out.jsonl'))).toBe(false);
});
