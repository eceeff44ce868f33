// Nothing that is typed is dropped in silence. None of these commands gets as far as a grid.
import { expect, test } from 'vitest';
import { agentBin, idlegridBin } from '../support/processes.ts';
import { UserShell } from '../support/user-shell.ts';

const schedule = 'schedule add nightly task.js --cron @daily';

test.each([
  ['run task.js -i a.csv -o b.csv -o out.csv', /--output takes one value/],
  ['run task.js --range 1..2 -o - --param a=1 --param a=2', /--param a is given twice/],
  ['run task.js --range 1..2 -o - --skip-rows 1', /--skip-rows is for an --input that is a file/],
  ['run task.js -i a.jsonl -o - --no-header', /--no-header is for CSV, TSV and workbooks/],
  ['run --exec cat --range 1..2 -o - --concurrency 2', /--concurrency is for a module/],
  ['run task.js --range 1..2 -o - --retain 1d', /--retain needs a coordinator/],
  [
    'results 0123456789abcdef -o sqlite:a.db --table t --spreadsheet',
    /--spreadsheet is for an --output that is a file/,
  ],
  [`${schedule} --range 1..2 --local`, /--local is for a run on this machine/],
  [`${schedule} --encoding utf-16le`, /--encoding is for an --input/],
  ['serve --data grid --listen 127.0.0.1:0 --silent-after 1m', /--silent-after is for a --webhook/],
  ['run task.js --range 1..2 -o - --timezone BST', /"BST" is not a time zone/],
  ['run task.js -i mssql://me:hunter2@db/x -o -', /^--input takes a file[^@]*$/],
  ['results 0123456789abcdef -o mssql://me:hunter2@db/x', /^--output takes a file[^@]*$/],
  ['fleet pause --json', /--json is for listings/],
  ['agents --json approve --all', /--json is for listings/],
  ['run --each a --range 1..2 -o - -- cat', /Give one input/],
  ['run task.js --each a -o - -- cat', /Give one task/],
  ['run --each a -o out.csv -- cp {in} {out}', /needs placeholders, as in --output 'out\/\{path\}'/],
  ['run --each a -o out/ -- cat', /needs placeholders/],
  ['run --each a -o out/{path} --spreadsheet -- cat', /--spreadsheet is for rows/],
  ['run --sweep a=1 --sweep a=2 -o - -- echo', /--sweep a is given twice/],
])('idlegrid %s is wrong usage', async (line, message) => {
  const ended = await new UserShell().run([process.execPath, idlegridBin, ...line.split(' ')]);
  expect(ended).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
});

test('the agent refuses a repeated option too', async () => {
  const ended = await new UserShell().run([process.execPath, agentBin, 'run', '--data', 'a', '--data', 'b']);
  expect(ended).toMatchObject({ status: 2, stderr: expect.stringContaining('--data takes one value') });
});

test("a schedule's database URL is refused before it is sent anywhere, and is not repeated", async () => {
  const line = `${schedule} -i postgres://me:hunter2@127.0.0.1/people --query q`;
  const { status, stderr } = await new UserShell().run([process.execPath, idlegridBin, ...line.split(' ')]);
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^The coordinator stores no database's login(?![^]*hunter2)/),
  ]);
});
