import { expect, test } from 'vitest';
import { startSlots } from '../../../test/support/slots-rig.ts';

const imports = `import fs from 'node:fs'; import { context } from 'idlegrid/task';`;
const rejected = (words) => expect.objectContaining({ message: expect.stringContaining(words), final: true });

test('with no output, a module reads its file and gives a row, and the file then goes', async () => {
  const { module, leaseFiles } = await startSlots();
  const work = await module(`${imports} let last = 'none';
    export default ({ path, name }) => [name, fs.readFileSync(path, 'utf8'), fs.existsSync(last), (last = path).slice(-4)]`);
  const files = { 'a/b c.txt': 'one', unreadable: 'never sent', 'd.csv': 'two' };
  expect((await leaseFiles(work, files, { problems: { 1: 'It changed.' } }).ended).results).toEqual([
    ['a/b c.txt', 'one', false, '.txt'],
    rejected('It changed.'),
    ['d.csv', 'two', false, '.csv'],
  ]);
});

test('with an output, it returns text or bytes, writes the file, or skips', async () => {
  const { module, run } = await startSlots();
  const work = await module(
    `${imports} export default async ({ how }) => {
      await new Promise(setImmediate);
      if (how.startsWith('write')) fs.writeFileSync(context().out, context().out.slice(-4));
      if (how === 'write and throw') throw new Error('late');
      return { text: 'text', empty: '', bytes: Uint8Array.of(1, 255, 3).subarray(1), row: {}, write: { size: 4 } }[how];
    }`,
    { output: '{how}.png', concurrency: 4, layout: { format: 'table', columns: ['how'] } },
  );
  const done = await run(
    work,
    ['text', 'empty', 'bytes', 'write', 'skip', 'row', 'write and throw'].map((how) => [how]),
  );
  expect(await done.outputs()).toEqual([
    'text',
    '',
    '\xff\x03',
    '.png',
    undefined,
    rejected('Return a string'),
    expect.objectContaining({ message: 'late' }),
  ]);
});

test('an output folder is there to be filled, and skips where it stays empty', async () => {
  const { module, run } = await startSlots();
  const source = `${imports} export default (n) => n === 2 ? 'text' : n ? fs.writeFileSync(context().out + '/a', 'b') : undefined`;
  const done = await run(await module(source, { output: '{}/' }), [0, 1, 2]);
  expect(await done.outputs()).toEqual([undefined, { a: 'b' }, rejected('context().out')]);
});
