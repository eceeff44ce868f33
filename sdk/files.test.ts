import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { stringifyJson } from '@idlegrid/basics';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../test/support/temp-dir.ts';
import { chain, command, eachFile, eachServerFile, map, program } from './builders.ts';
import { remaining } from './remaining.ts';
import { prepare } from './submission.ts';
import { sweep } from './sweep.ts';

beforeEach(() => {
  const before = process.cwd();
  process.chdir(tempDir());
  onTestFinished(() => process.chdir(before));
  const files = ['in/a.jpg', 'in/A.png', 'in/x/b.jpg', 'lib/model.R', 'out/target.jpg', 'linked/a.jpg', 'rows.csv'];
  for (const path of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, 'name,n\nrows,1\n');
  }
  symlinkSync('../out/target.jpg', 'linked/z.jpg');
  symlinkSync('in', 'alias');
  symlinkSync('../lib', 'out/x');
});

const words = (line) => command(...line.split(' '));
const copy = words('cp {in} {out}');
const echo = words('echo {}');

test.each([
  [copy, eachFile('in/*.gif'), 'o/{path}', /No file matches in\/\*\.gif/],
  [copy, eachFile('in'), 'o/{base}', /no placeholder \{base\} here.*\{stem\}/],
  [words('cp {input} {out}'), eachFile('in'), 'o/{path}', /no placeholder \{input\} here.*\{in\}/],
  [words('echo {seed}'), [1, 2], 'o/{}', /no placeholder \{seed\}/],
  [words('cat {in}'), 'rows.csv', 'o/{n}', /no placeholder \{in\}/],
  [copy, eachFile('in'), 'o/{stem}.webp', /one output, o\/a\.webp \(case aside\): in\/A\.png and in\/a\.jpg/],
  [echo, ['a', 'b', 'A/c'], 'o/{}', /line 1 and the record at line 3, one's output would lie inside/],
  [echo, ['a/c', 'A'], 'o/{}', /would lie inside/],
  [echo, ['a', '../../b'], 'o/{}', /line 2: .* would lead to another folder/],
  [echo, ['x'.repeat(300)], 'o/{}', /a name may be 255 bytes/],
  [echo, ['a'], 'o/{}/../b', /would lead to another folder/],
  [copy, eachFile('in'), 'in/small/{path}', /would lie among the inputs, in/],
  [copy, eachFile('in'), 'alias/{path}', /would lie among the inputs/],
  [copy, eachFile('in/**/*.jpg'), 'in/{dir}/{stem}.JPG', /would lie among the inputs/],
  [copy, eachFile('in/x/*.jpg'), 'in/x{dir}/', /would replace an input/],
  [copy, eachFile('linked/a.jpg', 'linked/z.jpg'), 'out/target{dir}.jpg', /would replace an input/],
  [echo, 'rows.csv', '{name}.csv', /rows\.csv would replace an input/],
  [copy, eachFile('in/**/*.jpg'), 'out/{path}', /out\/x is a link, which could lead out of out/],
  [copy, eachFile('in'), 'rows.csv/{path}', /part of the path is not a folder/],
  [echo, ['in'], '{}', /in is a folder, and in an output's way/],
  [echo, [1], 'o/{}/', /Tell the command where, with \{out\}/],
  [echo, [1], 'o.csv', /needs a placeholder/],
  [program('cat'), eachFile('in'), 'o/{path}', /cannot take or give files/],
  [words('gzip -c {in} > {out}'), eachFile('in'), 'o/{path}', /no shell, so > would be/],
  [words('pdftotext {in} - | wc'), eachFile('in'), 'o/{path}', /no shell, so \| would be/],
  [command('gzip -c {in}'), eachFile('in'), 'o/{path}', /whole command is in one word/],
  [words('awk {print'), eachFile('in'), 'o/{path}', /lone \{/],
  [words('Rscript lib/model.R {}'), [1], 'o/{}', /--file lib\/model\.R, and write model\.R/],
  [words('montage in/a.jpg in/A.png {out}'), [1], 'o/{}', /If a shell expanded a glob/],
])('%j over %j into %s is refused, and nothing is written', async (task, input, output, message) => {
  const before = readdirSync('.', { recursive: true });
  await expect(remaining(map(task, input).with({ output }))).rejects.toThrow(message);
  expect(readdirSync('.', { recursive: true })).toEqual(before);
});

test.each([
  [copy, eachFile('in/*.jpg'), 'in/{stem}.webp'],
  [copy, eachFile('*.csv'), 'o/{name}'],
  [words('grep > {in}'), eachFile('in'), 'o/{path}'],
  [words('cut {in} -d | -f 1'), eachFile('in'), 'o/{path}'],
  [command('sh', '-c', 'sort "$1" | uniq > "$2"', 'sh', '{in}', '{out}'), eachFile('in'), 'o/{path}'],
  [command('/usr/bin/env', 'C:\\Program Files\\a -b', '{NAME}'), 'rows.csv', 'o/{name}'],
])('%j over %j into %s is accepted', async (task, input, output) => {
  expect((await remaining(map(task, input).with({ output }))).workflow).toBeDefined();
});

test('a script that is sent is named as it arrives, and no task file is replaced', async () => {
  const model = (line, output) => remaining(map(words(line), ['model']).with({ files: ['lib/model.R'], output }));
  await expect(model('Rscript lib/model.R', 'o/{}')).rejects.toThrow(/arrives on a PC as model\.R/);
  await expect(model('Rscript model.R', 'lib/{}.R')).rejects.toThrow(/would replace an input/);
  const { workflow } = await model('Rscript model.R', 'o/{}');
  writeFileSync('lib/model.R', 'changed');
  await expect(prepare([workflow], 'submit')).rejects.toThrow(/have changed since/);
});

test("the coordinator learns neither a command's arguments from its name, nor the output's start", async () => {
  const secret = map(words('/usr/bin/qpdf --password=hunter2 {in} {out}'), eachFile('in'));
  const { plans, tasks } = await prepare([secret, secret.with({ output: 'private/{path}.pdf' })], 'submit');
  expect(plans.map(({ name }) => name)).toEqual(['qpdf', 'qpdf']);
  expect(tasks.map(({ output }) => output)).toEqual(['{path}', '{path}.pdf']);
  expect(JSON.stringify({ plans, tasks })).not.toContain('private');
});

test('an output is for a map, and a schedule names a folder on the coordinator, and no local files', async () => {
  expect(() => chain(map(echo, [1])).with({ output: '{}' })).toThrow(/Set it on the map/);
  await expect(prepare([map(words('touch {out}'), [1])], 'submit')).rejects.toThrow(/needs a name with placeholders/);
  expect(await prepare([map(echo, [1]).with({ output: 'o/{date}/{}-{date}' })], 'schedule')).toMatchObject({
    plans: [{ destination: { path: 'o/{date}/' } }],
    tasks: [{ output: '{}-{date}' }],
  });
  await expect(prepare([map(words('echo {date}'), eachServerFile('in'))], 'schedule')).rejects.toThrow(
    /no placeholder \{date\}/,
  );
  await expect(prepare([map(copy, eachFile('in'))], 'schedule')).rejects.toThrow(/cannot read a local file/);
});

test('a sweep keeps what was typed, and its last name changes fastest', () => {
  expect(
    Array.from(sweep({ rate: '1.0, ../x', seed: '-1..0,09..10', on: [true] }), (row) => stringifyJson(row)),
  ).toEqual(
    ['1.0', '"../x"'].flatMap((rate) =>
      ['-1', '0', '"09"', '"10"'].map((seed) => `{"rate":${rate},"seed":${seed},"on":true}`),
    ),
  );
  expect(() => sweep({ a: '0.1..0.5' })).toThrow(/not a range/);
  expect(() => sweep({ a: '5..1' })).toThrow(/backwards/);
  expect(() => sweep({ a: '1,,2' })).toThrow(/empty value/);
  expect(() => sweep({ a: [] })).toThrow(/no values/);
  expect(() => sweep({ a: '1', A: '2' })).toThrow(/twice/);
  expect(() => sweep({ out: '1' })).toThrow(/cannot have the name/);
  expect(() => sweep({ a: '1..1000000', b: '1..1000000' })).toThrow(/10,000,000,000 records/);
});
