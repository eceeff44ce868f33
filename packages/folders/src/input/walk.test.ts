import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { Pattern } from './pattern.ts';
import { walk } from './walk.ts';

function tree(...paths) {
  const dir = tempDir();
  for (const path of paths) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), path);
  }
  const passedOver = [];
  const each = (...texts) =>
    Array.from(
      walk(
        texts.map((text) => new Pattern(`${dir}/${text}`)),
        (what, shown) => passedOver.push(`${what} ${shown.slice(dir.length + 1)}`),
      ),
      ({ path }) => path,
    );
  return { dir, each, passedOver };
}

test('files come in the order of their whole paths, also from several patterns', () => {
  const paths = ['a/z', 'a-b', 'a.b/c', 'a0', 'B', 'é', 'a/b/c', 'a b'];
  const { each } = tree(...paths.map((path, n) => `${n % 2}/${path}`), ...paths.map((path) => `all/${path}`));
  expect(each('all')).toEqual(paths.toSorted());
  expect(each('1', '0/')).toEqual(paths.toSorted());
});

test.each([
  ['p/*.jpg', ['a (1).jpg', 'a.jpg']],
  ['p/**/*.jpg', ['a (1).jpg', 'a.jpg', 'x/b.jpg', 'x/y/c.jpg']],
  ['p/*/*.{jpg,png}', ['x/b.jpg', 'x/b.png']],
  ['p/{x/y,z}/*', ['x/y/c.jpg']],
  ['p/* (1).jpg', ['a (1).jpg']],
  ['p/.*', ['.hidden.jpg']],
  ['p/x/b.[p]n?', ['b.png']],
  ['p/x/b.png', ['b.png']],
  ['q [2024]', ['d.jpg']],
  ['q [2024]/*.jpg', ['d.jpg']],
])('%s', (text, paths) => {
  const names = ['a.jpg', 'a (1).jpg', 'A.JPG', '.hidden.jpg', '.git/e.jpg', 'x/b.jpg', 'x/b.png', 'x/y/c.jpg'];
  expect(tree(...names.map((name) => `p/${name}`), 'q [2024]/d.jpg').each(text)).toEqual(paths);
});

test('a file that two patterns take is one record', () => {
  const { each } = tree('p/a', 'p/x/b', 'p/x/.c');
  expect(each('p', 'p/x', 'p/x/.c', 'p/*')).toEqual(['.c', 'a', 'x/b']);
});

test('a link to a file is followed; a link to a folder, a hidden name and the notes are not', () => {
  const { dir, each, passedOver } = tree('p/a', 'p/.b', 'p/.idlegrid/notes', 'elsewhere/c');
  symlinkSync('.', join(dir, 'p/loop'));
  symlinkSync('../elsewhere/c', join(dir, 'p/c'));
  symlinkSync('nowhere', join(dir, 'p/broken'));
  expect(each('p')).toEqual(['a', 'broken', 'c']);
  expect(passedOver).toEqual(['hidden p/.b', 'linked folder p/loop/']);
  expect(each('p/loop')).toEqual(['a', 'broken', 'c']);
  expect(() => each('p/.*/*')).toThrow(/No file matches/);
});

test('a pattern that takes nothing is refused, even beside one that does', () => {
  const { each } = tree('p/a.jpg', 'empty/.keep');
  expect(() => each('p', 'p/*.png')).toThrow(/No file matches .*\*\.png/);
  expect(() => each('absent/*.png')).toThrow(/no such file or folder/);
  expect(() => each('absent')).toThrow(/no such file or folder/);
  expect(() => each('empty')).toThrow(/There are no files in/);
});
