import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import tar from 'tar-stream';
import { expect, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { unpack } from './unpack.ts';

const file = (name, text = 'x', more = {}) => ({ name, type: 'file', text, ...more });
const folder = (name) => ({ name, type: 'directory' });
const link = (name, linkname) => ({ name, type: 'symlink', linkname });

function tarOf(entries) {
  const pack = tar.pack();
  for (const { text, ...header } of entries) pack.entry(header, text);
  pack.finalize();
  return buffer(pack);
}

/** The folder to fill lies beside one that must stay as it is. */
function setUp() {
  const dir = tempDir();
  const [root, outside] = [join(dir, 'root'), join(dir, 'outside')];
  for (const each of [root, outside]) mkdirSync(each);
  writeFileSync(join(outside, 'precious'), 'kept');
  const fill = (archive, { onWindows = false, roomBytes = 2 ** 20, allowsLinks = true } = {}) =>
    unpack(Readable.from([archive]), root, { roomBytes, onWindows, allowsLinks });
  const surroundings = () => [readdirSync(dir), readdirSync(outside), readFileSync(join(outside, 'precious'), 'utf8')];
  return { root, outside, fill, surroundings };
}
const untouched = [['outside', 'root'], ['precious'], 'kept'];

test('files, links and empty folders arrive, with no right that a file must not have', async () => {
  const { root, fill } = setUp();
  const mtime = new Date(1_600_000_000_000);
  const entries = [folder('bin'), file('bin/é', 'run', { mode: 0o6777, mtime }), link('bin/l', 'é'), folder('empty')];
  await fill(gzipSync(await tarOf([...entries, file('A', ''), file('a', 'x'.repeat(5e6))])), { roomBytes: 6e6 });
  expect(statSync(join(root, 'bin/l'))).toMatchObject({ mode: 0o100755, size: 3, mtime });
  expect(readlinkSync(join(root, 'bin/l'))).toBe('é');
  expect([readdirSync(join(root, 'empty')), lstatSync(join(root, 'A')).size, lstatSync(join(root, 'a')).size]).toEqual([
    [],
    0,
    5e6,
  ]);
});

test.for([
  ['a step up', () => [file('../outside/precious')], 'not a plain relative path'],
  ['a step up from a folder', () => [folder('a'), file('a/../../outside/new')], 'not a plain relative path'],
  ['an absolute name', (outside) => [file(`${outside}/new`)], 'not a plain relative path'],
  ['a name hidden in a long header', () => [file('a', 'x', { pax: { path: '../outside/new' } })], 'not a plain'],
  ['a write below a link', (outside) => [link('a', outside), file('a/new')], 'not in a folder of the archive'],
  ['a write to a link', () => [link('a', '../outside/precious'), file('a')], 'name is taken'],
  ['a write to a link to nothing', () => [link('a', '../outside/new'), file('a')], 'name is taken'],
  ['a folder in the place of a link', () => [link('a', '../outside'), folder('a'), file('a/new')], 'name is taken'],
  ['a link in the place of a folder', () => [folder('a'), link('a', '../outside'), file('a/new')], 'name is taken'],
  ['a hard link', () => [{ name: 'a', type: 'link', linkname: '../outside/precious' }], 'hard link'],
  ['a device', () => [{ name: 'a', type: 'block-device', devmajor: 8 }], 'block-device'],
  ['a pipe', () => [{ name: 'a', type: 'fifo' }], 'fifo'],
  ['more bytes than declared', () => [file('a', '\0'.repeat(2 ** 20 + 1))], 'more than its job has declared'],
  ['more files than declared', () => Array.from({ length: 257 }, (_, n) => folder(`${n}`)), 'more than its job'],
] as const)('%s is refused', async ([, entriesFor, why]) => {
  const { outside, fill, surroundings } = setUp();
  await expect(fill(gzipSync(await tarOf(entriesFor(outside))))).rejects.toThrow(why);
  expect(surroundings()).toEqual(untouched);
});

test.for([
  '..\\outside\\new',
  'C:new',
  'a:stream',
  'nul',
  'CON.txt',
  'com1 .c',
  'lpt¹',
  'conin$',
  'dot.',
  'space ',
  '.. ',
])('on Windows, %j is refused', async (name) => {
  const { root, fill } = setUp();
  await expect(fill(gzipSync(await tarOf([file(name)])), { onWindows: true })).rejects.toThrow('Windows does not');
  expect(readdirSync(root)).toEqual([]);
});

test('on Windows, a link is refused', async () => {
  await expect(setUp().fill(gzipSync(await tarOf([link('a', 'b')])), { onWindows: true })).rejects.toThrow('symlink');
});

test('endless padding, an archive cut short and one that is none are refused', async () => {
  const whole = await tarOf([file('a', 'x'.repeat(5000))]);
  await expect(setUp().fill(gzipSync(Buffer.alloc(3 * 2 ** 20)))).rejects.toThrow('more than its job has declared');
  await expect(setUp().fill(gzipSync(whole.subarray(0, 3000)))).rejects.toThrow(/end of data/i);
  await expect(setUp().fill(gzipSync(whole).subarray(0, -4))).rejects.toThrow(/end of file/i);
  await expect(setUp().fill(whole)).rejects.toThrow('header');
});

test('a plain toolkit may hold no link', async () => {
  const archive = gzipSync(await tarOf([link('door', '/')]));
  await expect(setUp().fill(archive, { allowsLinks: false })).rejects.toThrow('"door" is refused');
});
