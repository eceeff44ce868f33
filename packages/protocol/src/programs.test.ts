import { expect, test } from 'vitest';
import { programsFor } from './programs.ts';

const command = (word: string, rest = {}) => ({ kind: 'command', words: [word, 'x'], files: [], params: {}, ...rest });
const names = (task, named = null) => programsFor(task, named).map(({ name }) => name);

test.each(['convert', 'Rscript.exe', '/usr/bin/python3', String.raw`C:\Program Files\R\R.exe`])(
  'a command needs its first word: %s',
  (word) => expect(programsFor(command(word), null)).toEqual([{ name: word, broughtOn: [], isImplied: true }]),
);

test('a command does not need what a file or its record gives, nor a word that may hold a secret', () => {
  const files = [{ name: 'tool' }, { name: 'bin/tool' }];
  for (const word of ['tool', './tool', 'bin/tool', '{in}', 'tool-{}', 'TOKEN=secret'])
    expect(names(command(word, { files }))).toEqual([]);
});

test('a first word that --needs names too is waited for', () => {
  expect(programsFor(command('convert'), ['gs', 'convert'])).toMatchObject([
    { name: 'convert', isImplied: false },
    { name: 'gs', isImplied: false },
  ]);
});

test('a program is not needed on the platforms where a toolkit brings it', () => {
  const builds = { 'linux-x64': { programs: ['python', 'gs'] }, 'win-x64': { programs: ['Python.exe'] } };
  const task = command('python', { toolkits: [{ name: 'conda', builds }] });
  expect(programsFor(task, ['gs'])).toEqual([{ name: 'gs', broughtOn: ['linux-x64'], isImplied: false }]);
});
