import { execFileSync } from 'node:child_process';
import { defaultJobOptions } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { nextStep } from './next-step.ts';
import { isQuotable, quoted } from './terminal.ts';

function failed(failedFor, name = 'Error', fields = {}) {
  const job = { id: 'ID', parent: null, state: 'failed', descendants: [], options: defaultJobOptions };
  return { ...job, total: 5000, totalIsFinal: true, rejected: 3, failedFor, error: { name }, ...fields };
}
const lastLine = (...args) =>
  nextStep(...args)
    .split('\n')
    .at(-1)
    .trim();
const typed = { task: { path: 'a.ts' }, file: ['b.txt'], output: 'out.csv' };
const shortfall = failed('shortfall', 'Error', { culprit: 'MAP', descendants: [failed(null, '', { id: 'MAP' })] });

test.each([
  [failed('rejections'), 'TypeError', 'retry ID --output out.csv --file b.txt --task a.ts'],
  [failed('rejections'), 'Timeout', 'retry ID --output out.csv --timeout 40m'],
  [failed('rejections'), 'UnreadableRecord', 'retry ID --output out.csv --max-rejects 5000'],
  [failed('every-record', 'OutOfMemory'), undefined, 'retry ID --output out.csv --memory 1GB'],
  [failed('task', 'DiskFull'), undefined, 'retry ID --output out.csv --disk 64GB'],
  [shortfall, 'TypeError', 'retry ID --output out.csv --file b.txt --task a.ts'],
  [shortfall, 'Timeout', 'retry MAP --output out.csv --timeout 40m'],
  [shortfall, 'UnreadableRecord', 'retry MAP --output out.csv --max-rejects 5000'],
  [failed(null, '', { state: 'cancelled' }), undefined, 'retry ID --output out.csv'],
  [failed('upload', 'GridError', { lacksInput: true }), undefined, 'logs ID'],
  [failed('task', 'Error', { parent: 'ROOT' }), undefined, 'job ROOT'],
])('the command to type next suits why the job failed: %#', (job, rejectedFor, command) => {
  expect(lastLine(job, rejectedFor, typed)).toBe(`idlegrid ${command}`);
});

test('a chain can also go on without its rejected records', () => {
  expect(nextStep(shortfall, 'TypeError', typed)).toContain(
    'To do without 3 rejected records:\n  idlegrid retry MAP --output out.csv --max-rejects 3\n',
  );
});

test("the command writes to the run's table, unless its URL may hold a password", () => {
  const next = (output) => lastLine(failed('rejections'), 'Timeout', { output, table: 'people', key: ['id'] });
  expect(next('postgres://db/a')).toBe(
    'idlegrid retry ID --output postgres://db/a --table people --key id --timeout 40m',
  );
  for (const url of ['postgres://ann:secret@db/a', 'mysql://db/a?password1=secret'])
    expect(next(url)).toBe('idlegrid retry ID --timeout 40m');
});

test('a job that cannot be retried is run again, but no password is printed and no pipe is promised', () => {
  const again = (...run) => lastLine(failed('every-record', 'Timeout'), undefined, { local: true, run });
  expect(again('run', '--timeout', '1s', '--range', '1..5', '--', 'sleep', '--timeout')).toBe(
    'idlegrid run --range 1..5 --timeout 40m -- sleep --timeout',
  );
  for (const input of [['--input', 'postgres://ann:secret@db/a'], ['-i', '-'], ['--input=-']])
    expect(again('run', ...input)).toMatch(/run the same command again, with --timeout 40m\.$/);
});

test("a word is quoted for its system's shells, or known to suit none", () => {
  const words = ["it's", '{in}', 'a b', '$HOME', '~', '*', '', '!', 'é', '=a', 'a\\', '"'];
  const printed = execFileSync('sh', ['-c', `printf '%s\\n' ${words.map((word) => quoted(word, 'linux')).join(' ')}`]);
  expect(String(printed).split('\n').slice(0, -1)).toEqual(words);
  expect(
    ['C:\\a.ts', '--', '{in}', 'a,b', '@a', '-o.x', 'my dir\\'].map((word) => quoted(word, 'win32')).join(' '),
  ).toBe('C:\\a.ts "--" "{in}" "a,b" "@a" "-o.x" "my dir\\\\"');
  expect(['5%', '$a', '%a%', 'a"b', 'a\nb'].filter((word) => isQuotable(word, 'win32'))).toEqual(['5%']);
});
