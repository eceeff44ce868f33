import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { platformsOf, toolkitsProvide } from '@idlegrid/protocol';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { describeToolkits } from './description.ts';
import { packFolders } from './folders.ts';

beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', tempDir());
  return () => vi.unstubAllEnvs();
});

/** A text that starts with `->` makes a link, and a name that ends in a slash a folder. */
function folderOf(files: Record<string, string>) {
  const root = tempDir();
  for (const [name, text] of Object.entries(files)) {
    const path = join(root, name);
    fs.mkdirSync(name.endsWith('/') ? path : dirname(path), { recursive: true });
    if (text.startsWith('->')) fs.symlinkSync(text.slice(2).replace('ROOT', root), path);
    else if (!name.endsWith('/')) fs.writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
  return root;
}

const pack = async (folder, platform = 'linux-x64') =>
  (await packFolders([{ [platform]: folder }], {}))[0].builds[platform];
const listed = ({ archive }) =>
  execFileSync('tar', ['-tvf', archive, '--quoting-style=literal'], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.replace(/ .* \d\d:\d\d/, ''));

test("the system's tar finds the modes, links and empty folders", async () => {
  const long = `${'é'.repeat(100)}/${'n'.repeat(200)}`;
  const links = { 'bin/near': '->tool', 'bin/whole': '->ROOT/data', 'bin/python': '->/usr/bin/python3' };
  const build = await pack(
    folderOf({ 'bin/tool': '#!', 'bin/notes': '', ...links, data: 'd', 'empty/': '', [long]: '' }),
  );
  expect(listed(build)).toEqual([
    'drwxr-xr-x bin',
    'lrw-r--r-- bin/near -> tool',
    '-rw-r--r-- bin/notes',
    'lrw-r--r-- bin/python -> /usr/bin/python3',
    '-rwxr-xr-x bin/tool',
    'lrw-r--r-- bin/whole -> ../data',
    '-rw-r--r-- data',
    'drwxr-xr-x empty',
    `drwxr-xr-x ${dirname(long)}`,
    `-rw-r--r-- ${long}`,
  ]);
  expect(build).toMatchObject({ path: ['bin'], programs: ['near', 'python', 'tool', 'whole'], roomBytes: 10 * 4096 });
});

test('a copy packs alike, an unchanged folder is not packed again, and any change is noticed', async () => {
  const files = { 'bin/tool': '#!one', large: 'x'.repeat(3e6) };
  const [folder, copy] = [folderOf(files), folderOf(files)];
  fs.utimesSync(join(copy, 'large'), 5, 5);
  const [first, twin, ofCopy] = await Promise.all([pack(folder), pack(folder), pack(copy)]);
  expect([twin.hash, ofCopy.hash]).toEqual([first.hash, first.hash]);
  const { ino } = fs.statSync(first.archive);
  expect([await pack(folder), fs.statSync(first.archive).ino]).toEqual([first, ino]);

  fs.truncateSync(first.archive, 5);
  expect(fs.statSync((await pack(folder)).archive).size).toBe(first.bytes);
  const hashes = new Set([first.hash]);
  const tool = join(folder, 'bin/tool');
  for (const change of [
    () => fs.writeFileSync(tool, '#!two'),
    () => fs.chmodSync(tool, 0o644),
    () => fs.mkdirSync(join(folder, 'new')),
    () => fs.rmSync(tool),
  ]) {
    change();
    hashes.add((await pack(folder)).hash);
  }
  expect(hashes.size).toBe(5);
});

test('a Python source keeps its date where what was compiled from it depends on that', async () => {
  const folder = folderOf({ 'a/m.py': '', 'a/__pycache__/m.pyc': '', 'b/m.py': '' });
  const out = tempDir();
  for (const name of ['a', 'b']) fs.utimesSync(join(folder, name, 'm.py'), 1.7e9, 1.7e9 + 0.9);
  execFileSync('tar', ['-xf', (await pack(folder)).archive, '-C', out]);
  expect(['a', 'b'].map((name) => fs.statSync(join(out, name, 'm.py')).mtimeMs)).toEqual([
    1.7e12,
    Date.UTC(2000, 0, 1),
  ]);
});

test('for Windows, links become copies, and programs are known by their endings', async () => {
  const folder = folderOf({ 'Tool.EXE': '', 'Scripts/run.cmd': '->../Tool.EXE', 'bin/script': '#!' });
  const packed = await packFolders([{ 'win-x64': folder }], {});
  expect(listed(packed[0].builds['win-x64'])).toContain('-rw-r--r-- Scripts/run.cmd');
  const task = { toolkits: describeToolkits(packed) };
  expect(['tool', 'TOOL.exe', 'run', 'script'].map((name) => toolkitsProvide(task, 'win-x64', name))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(JSON.stringify(task)).not.toContain('packed');
});

test.for([
  [{}, 'linux-x64', 'is empty'],
  [{ a: '->/home/someone/tool' }, 'linux-x64', 'link to /home/someone/tool, which the PCs do not have'],
  [{ a: '->../beside' }, 'linux-x64', 'which the PCs do not have'],
  [{ a: '', A: '' }, 'win-x64', 'differs only in case'],
  [{ 'aux.h': '' }, 'win-x64', 'Windows does not allow its name'],
  [{ loop: '->.' }, 'win-x64', /Cannot read .*loop/],
  [{ a: '' }, 'windows', '"windows" is not a platform'],
] as const)('%j is refused for %s', async ([files, platform, why]) => {
  await expect(pack(folderOf(files), platform)).rejects.toThrow(why);
});

test('what is no folder, holds a pipe or is too large is refused', async () => {
  const folder = folderOf({ file: '', 'pipes/': '', 'huge/a': '' });
  execFileSync('mkfifo', [join(folder, 'pipes/p')]);
  fs.truncateSync(join(folder, 'huge/a'), 8 * 2 ** 30 + 1);
  await expect(pack(join(folder, 'missing'))).rejects.toThrow('no such file or folder');
  await expect(pack(join(folder, 'file'))).rejects.toThrow('send it with --file');
  await expect(pack(join(folder, 'pipes'))).rejects.toThrow('not a file, a folder or a link');
  await expect(pack(join(folder, 'huge'))).rejects.toThrow('it may have 8GB');
});

test('a task goes to the platforms that all its toolkits are for', async () => {
  const folder = folderOf({ a: '' });
  const describe = async (...given) => describeToolkits(await packFolders(given, {}));
  const toolkits = await describe({ 'linux-x64': folder, 'win-x64': folder }, { 'win-x64': folder });
  expect(platformsOf({ toolkits })).toEqual(['win-x64']);
  await expect(describe({ 'linux-x64': folder }, { 'win-x64': folder })).rejects.toThrow('No platform has all');
});

test("a cache that another user has made is refused, since its archives could be anyone's", async () => {
  const folder = folderOf({ data: 'd' });
  await pack(folder);
  const stranger = vi.spyOn(process, 'geteuid').mockReturnValue(process.geteuid() + 1);
  await expect(pack(folder).finally(() => stranger.mockRestore())).rejects.toThrow(/belongs to another user/);
});

test('a cache that is named by a relative path stays where it is when a build changes folder', async () => {
  vi.stubEnv('XDG_CACHE_HOME', relative('', tempDir()));
  expect(isAbsolute((await pack(folderOf({ data: 'd' }))).archive)).toBe(true);
});
