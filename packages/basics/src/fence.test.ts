import { closeSync, mkdirSync, openSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { isAllowed, openInside, placesOf, raiseFence, requireOpenedInside } from './fence.ts';

afterEach(() => raiseFence(undefined));

function fenced() {
  const root = tempDir();
  const at = (path: string) => join(root, path);
  for (const folder of ['drop/day', 'drop/grid', 'drop-2', 'out', 'secret']) mkdirSync(at(folder), { recursive: true });
  for (const folder of ['drop/day', 'secret']) writeFileSync(at(`${folder}/a.csv`), folder);
  symlinkSync(at('secret'), at('drop/link'), 'junction');
  symlinkSync(at('drop/day'), at('drop/latest'), 'junction');
  const fence = { team: 'payroll', read: [at('drop')], write: [at('out')], shut: [at('drop/grid')], foreign: [] };
  raiseFence(fence);
  return { at, fence };
}

test('a path is allowed by where it leads, and for its own use alone', () => {
  const { at, fence } = fenced();
  const readable = ['drop/day/a.csv', 'drop/latest/a.csv', 'drop/not/yet.csv'];
  const others = ['drop/link/a.csv', 'drop/link/new', 'drop/grid/admin.link', 'drop-2/a', 'out/a', 'drop/../secret'];
  expect([...readable, ...others].filter((path) => isAllowed('read', at(path)))).toEqual(readable);
  expect(['out/new/a.csv', 'drop/a.csv'].map((path) => isAllowed('write', at(path)))).toEqual([true, false]);
  expect(['a.csv', '../secret/a.csv'].map((path) => placesOf(fence, 'read', path))).toEqual([[at('drop/a.csv')], []]);
  expect(() => openInside('read', at('drop/link/a.csv'))).toThrow(/not in a folder that is open/);
  closeSync(openInside('read', at('drop/latest/a.csv')));
});

test('the innermost folder says whose a file is', () => {
  const { at } = fenced();
  raiseFence({
    team: 'payroll',
    read: [at('drop'), at('drop/day/ours')],
    write: [],
    shut: [],
    foreign: [at('.'), at('drop/day')],
  });
  const paths = ['drop/a.csv', 'drop/day/ours/a.csv', 'drop/day/a.csv', 'drop/latest/a.csv', 'secret/a.csv'];
  expect(paths.map((path) => isAllowed('read', at(path)))).toEqual([true, true, false, false, false]);
});

test("a folder within the coordinator's own can be opened, and the whole of that cannot", () => {
  const { at, fence } = fenced();
  raiseFence({ ...fence, read: [at('drop'), at('drop/grid'), at('drop/grid/inbox')] });
  expect(['inbox/a.csv', 'admin.link'].map((path) => isAllowed('read', at(`drop/grid/${path}`)))).toEqual([
    true,
    false,
  ]);
});

test('a link that was there only while the file was opened is found out', () => {
  const { at } = fenced();
  const path = at('drop/link/a.csv');
  const file = openSync(path, 'r');
  renameSync(at('drop/link'), at('drop/gone'));
  renameSync(at('drop/day'), at('drop/link'));
  expect(isAllowed('read', path)).toBe(true);
  expect(() => requireOpenedInside('read', path, file)).toThrow(/not in a folder that is open/);
  if (process.platform === 'linux') expect(() => requireOpenedInside('read', path)).toThrow(/not in a folder/);
  closeSync(file);
});
