import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { tempDir } from '../test/support/temp-dir.ts';
import { bundleModule } from './bundle.ts';

function project(files: Record<string, string>) {
  const dir = tempDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return join(dir, Object.keys(files)[0]!);
}

/** Runs a bundle far from its sources, and gives what it printed. */
async function runAlone(files: Record<string, string>) {
  const path = join(tempDir(), 'code.mjs');
  writeFileSync(path, (await bundleModule(project(files))).code);
  const { stdout, stderr } = spawnSync(process.execPath, ['--enable-source-maps', path], { encoding: 'utf8' });
  return stdout + stderr;
}

test('bundles CommonJS packages, beside a module that declares its own require and __dirname', async () => {
  const printed = await runAlone({
    'task.ts': `import { createRequire } from 'node:module'; import old from 'old'; import data from './data.json';
      const require = createRequire(import.meta.url); const __dirname: string = 'mine';
      console.log(old(), data.n, __dirname, require('node:path').extname('a.b'));`,
    'data.json': '{"n": 7}',
    'node_modules/old/index.js': `const path = require('path'); try { require('absent'); } catch {}
      module.exports = () => path.basename('/a/b') + typeof __dirname;`,
  });
  expect(printed).toBe('bstring 7 mine .b\n');
});

test("a stack names the author's file and line, and no folder above the task", async () => {
  const printed = await runAlone({
    'task.ts': `import { fail } from './lib/fail.ts';\nfail();`,
    'lib/fail.ts': `interface Unused {\n  a: 1;\n}\nexport function fail(): never {\n  throw new Error('no');\n}`,
  });
  expect(printed).toMatch(/lib\/fail\.ts:5:9[^]*task\.ts:2:1/);
});

test('the same sources give the same hash from any folder, with idlegrid/task and no node_modules', async () => {
  const files = {
    'task.ts': `import { context } from 'idlegrid/task'; export default () => context().id; export const b = 1`,
  };
  const [one, other] = await Promise.all([bundleModule(project(files)), bundleModule(project(files))]);
  expect(one.hash).toBe(other.hash);
  expect(one.exports).toEqual(['b', 'default']);
  expect(one.code.toString()).not.toContain(join(import.meta.dirname, '..'));
});

test.each([
  ['a syntax error', { 'task.ts': '\nexport default (a: => 1' }, /task\.ts:2:20: Unexpected "=>"/],
  ['a missing package', { 'task.js': 'import "absent"' }, /task\.js:1:8: Could not resolve "absent".*npm install/],
  ['a missing file', { 'task.js': '\n\nimport "./absent.js"' }, /task\.js:3:8: Could not resolve "\.\/absent\.js"/],
  ['an addon file', { 'task.js': 'import "./a.node"', 'a.node': '\0' }, /task\.js imports a\.node, a native addon/],
  [
    'an addon that is loaded by a computed path',
    {
      'task.js': 'import "@x/fast"',
      'node_modules/@x/fast/index.js': 'require(__dirname + "/build/" + process.arch)',
      'node_modules/@x/fast/binding.gyp': '{}',
    },
    /task\.js imports @x\/fast, a native addon/,
  ],
  ['another language', { 'task.py': 'print(1)' }, /use --exec/],
])('refuses %s', async (_name, files, message) => {
  await expect(bundleModule(project(files))).rejects.toThrow(message);
});
