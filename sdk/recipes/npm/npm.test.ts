// Packages that are made up, so that no registry is needed. test/system/toolkits has real ones.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { bundleModule } from '../../bundle.ts';
import { nodeOnPcs } from './binaries.ts';
import { buildNpm } from './index.ts';

beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', tempDir());
  onTestFinished(() => void vi.unstubAllEnvs());
});

/** Gives the first file. An object is a package.json, and text after "->" is a link. */
function project(files: Record<string, string | Buffer | object>) {
  const dir = tempDir();
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'string' && content.startsWith('->')) symlinkSync(join(dir, content.slice(2)), path);
    else
      writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  }
  return join(dir, Object.keys(files)[0]!);
}

/** Runs a bundle far from its sources, beside its unpacked toolkit. */
async function runAlone(entry: string) {
  const { code, packages } = await bundleModule(entry);
  const [path, toolkit] = [join(tempDir(), 'code.mjs'), tempDir()];
  writeFileSync(path, code);
  if (packages)
    execFileSync('tar', [
      '-xf',
      (await buildNpm(packages, ['linux-x64'], {})).builds['linux-x64'].archive,
      '-C',
      toolkit,
    ]);
  const env = { NODE_NO_WARNINGS: '1', ...(packages && { IDLEGRID_PACKAGES: toolkit }) };
  const { stdout, stderr } = spawnSync(process.execPath, [path], { encoding: 'utf8', env });
  return { printed: stdout + stderr, title: packages?.title, files: readdirSync(toolkit, { recursive: true }) };
}

const reader = `exports.word = require('fs').readFileSync(__dirname + '/word.txt', 'utf8');`;
/** It imports `twice` from ./env.mjs, and exports run(n), which calls that. */
const wasm = Buffer.from(
  '0061736d01000000' +
    '01060160017f017f' +
    '021301092e2f656e762e6d6a730574776963650000' +
    '03020100' +
    '0707010372756e0001' +
    '0a08010600200010000b',
  'hex',
);

describe('a task gives what plain Node gives for', () => {
  test.each([
    [
      'data beside CommonJS, also below an ordinary package',
      'data',
      {
        'task.mjs': `import data, { word } from 'data'; import * as all from 'data'; import plain from 'plain';
          import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);
          console.log(word, { ...all }, plain === data, require('data') === data, (await import('data')).word,
            require.resolve('data/word.txt').endsWith('word.txt'), import.meta.resolve('data/word.txt').endsWith('word.txt'));`,
        'node_modules/plain/index.js': `module.exports = require('data');`,
        'node_modules/data/index.js': reader,
        'node_modules/data/word.txt': 'po',
      },
    ],
    [
      'data beside an ES module, whose dependency the task shares',
      'data, shared',
      {
        'task.cjs': `const { word, made } = require('data'); console.log(word, made instanceof require('shared'));`,
        'node_modules/data/package.json': {
          type: 'module',
          exports: './i.js',
          peerDependencies: { shared: '*', absent: '*' },
        },
        'node_modules/data/i.js': `import { readFileSync } from 'fs'; import Shared from 'shared'; import 'undeclared';
          export const word = readFileSync(new URL('word.txt', import.meta.url), 'utf8'), made = new Shared();`,
        'node_modules/data/word.txt': 'po',
        'node_modules/shared/index.js': 'module.exports = class {};',
        'node_modules/undeclared/index.js': '',
      },
    ],
    [
      "two versions of a package, in pnpm's layout",
      'data',
      {
        'task.mjs': `import data from 'data'; import old from 'plain'; console.log(data, old);`,
        'node_modules/data': '->node_modules/.pnpm/data@2/node_modules/data',
        'node_modules/plain': '->node_modules/.pnpm/plain@1/node_modules/plain',
        'node_modules/.pnpm/plain@1/node_modules/plain/index.js': `module.exports = require('data');`,
        'node_modules/.pnpm/plain@1/node_modules/data': '->node_modules/.pnpm/data@1/node_modules/data',
        ...Object.fromEntries(
          [1, 2].flatMap((version) =>
            Object.entries({
              [`data@${version}/node_modules/data/package.json`]: { dependencies: { '@a/b': '*' } },
              [`data@${version}/node_modules/data/index.js`]: `${reader} exports.b = require('@a/b');`,
              [`data@${version}/node_modules/data/word.txt`]: `word ${version}`,
              [`data@${version}/node_modules/@a/b`]: `->node_modules/.pnpm/b@${version}/node_modules/@a/b`,
              [`b@${version}/node_modules/@a/b/index.js`]: `module.exports = ${version};`,
            }).map(([path, content]) => [`node_modules/.pnpm/${path}`, content]),
          ),
        ),
      },
    ],
    [
      'a package that requires drivers which are not installed',
      'drivers',
      {
        'task.mjs': `import load from 'drivers'; console.log(load('here'));`,
        'node_modules/drivers/package.json': { peerDependencies: { here: '*', absent: '*' } },
        'node_modules/drivers/index.js': `module.exports = (name) => name === 'here' ? require('here') : require('absent');`,
        'node_modules/here/index.js': `module.exports = 'driven';`,
      },
    ],
    [
      'WebAssembly that is imported, which needs no toolkit',
      undefined,
      {
        'task.mjs': `import { run } from './run.wasm'; import * as all from './run.wasm'; import source code from './run.wasm';
          import './typed.mts'; console.log(run(21), Object.keys(all), WebAssembly.Module.exports(code), (await import('./run.wasm')).run === run);`,
        'typed.mts': `import source code from './run.wasm'; const own: object = code; console.log(own instanceof WebAssembly.Module);`,
        'run.wasm': wasm,
        'env.mjs': 'export const twice = (n) => 2 * n;',
      },
    ],
    [
      'a package that only mentions its place, which needs none either',
      undefined,
      {
        'task.mjs': `import words from 'words'; console.log(words);`,
        'node_modules/words/package.json': { main: 'i.mjs' },
        'node_modules/words/i.mjs': `import { createRequire } from 'module'; // __dirname
          export default ['__dirname', typeof __dirname, typeof __filename === 'string' && __filename, createRequire(import.meta.url)('os').EOL];`,
      },
    ],
  ])('%s', async (_name, title, files) => {
    const entry = project(files);
    const plain = spawnSync(process.execPath, ['--no-warnings', entry], { encoding: 'utf8' });
    expect([plain.status, plain.stderr]).toEqual([0, '']);
    expect(await runAlone(entry)).toMatchObject({ printed: plain.stdout, title });
  });
});

test('a workspace travels without its hidden files, and has idlegrid/task and the names that tsx gives', async () => {
  const { printed, files } = await runAlone(
    project({
      'apps/job/task.ts': `import { word, hidden, kind } from '@own/data'; console.log(word, hidden, kind);`,
      'node_modules/@own/data': '->packages/data',
      'packages/data/package.json': { name: '@own/data', dependencies: { idlegrid: '*' } },
      'packages/data/index.js': `${reader} exports['hid' + 'den'] = 1; exports.kind = typeof require('idlegrid/task').context;`,
      'packages/data/word.txt': 'po',
      'packages/data/.env': 'secret',
    }),
  );
  expect(printed).toBe('po 1 function\n');
  expect(files.filter((path) => path.includes('data/')).map((path) => path.split('/').at(-1))).toEqual([
    'index.js',
    'package.json',
    'word.txt',
  ]);
});

test('a workflow loads such a package here too, and a patch makes another toolkit', async () => {
  const entry = project({
    'flow.mjs': `import { call } from 'idlegrid/task'; import { word } from 'data';
      export const echo = (text) => text; export default call(echo, word);`,
    'node_modules/data/index.js': reader,
    'node_modules/data/word.txt': 'po',
  });
  const script = `import { loadWorkflow } from ${JSON.stringify(new URL('../../loaded-tasks.ts', import.meta.url))};
    console.log((await loadWorkflow(process.argv[1])).shape.args[0]);`;
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script, entry]).toString()).toBe('"po"\n');
  const before = (await bundleModule(entry)).packages.digest;
  writeFileSync(join(entry, '../node_modules/data/word.txt'), 'jo');
  expect((await bundleModule(entry)).packages.digest).not.toBe(before);
});

test('packages that change after the task is loaded are not kept as the old ones', async () => {
  const entry = project({
    'task.mjs': `import 'data';`,
    'node_modules/data/index.js': reader,
    'node_modules/data/word.txt': 'po',
  });
  const { packages } = await bundleModule(entry);
  writeFileSync(join(entry, '../node_modules/data/word.txt'), 'jo');
  await expect(buildNpm(packages, ['linux-x64'], {})).rejects.toThrow(/data changed after the task was loaded/);
  writeFileSync(join(entry, '../node_modules/data/word.txt'), 'po');
  const { archive } = (await buildNpm(packages, ['linux-x64'], {})).builds['linux-x64'];
  expect(String(execFileSync('tar', ['-xOf', archive, 'node_modules/data/word.txt']))).toBe('po');
});

test("an install script does not run where the project's .npmrc forbids scripts", async () => {
  const machine = process.arch === 'x64' ? 62 : 183;
  const mark = join(tempDir(), 'ran');
  const entry = project({
    'task.mjs': `import 'old';`,
    '.npmrc': 'ignore-scripts=true',
    'node_modules/old/package.json': { name: 'old', scripts: { install: `touch "${mark}"` } },
    'node_modules/old/index.js': `require('./bin/old.node');`,
    'node_modules/old/bin/old.node': Buffer.from([...Buffer.from('\x7fELF'.padEnd(18, '\0')), machine, 0]),
  });
  const building = buildNpm((await bundleModule(entry)).packages, [`linux-${process.arch}`], {});
  await expect(building).rejects.toThrow(/ignore-scripts forbids/);
  expect(existsSync(mark)).toBe(false);
});

describe('platforms', () => {
  /** Enough of a library for x64 Linux to be known as one. */
  const addon = (symbol: string) =>
    Buffer.concat([Buffer.from('\x7fELF'.padEnd(18, '\0') + '>\0'), Buffer.from(symbol)]);
  async function toolkitOf(files: object, targets = ['linux-x64', 'win-x64']) {
    const own = Object.entries({ 'index.js': '', ...files }).map(([path, content]) => [
      `node_modules/fast/${path}`,
      content,
    ]);
    const { packages } = await bundleModule(project({ 'task.mjs': `import 'fast';`, ...Object.fromEntries(own) }));
    return buildNpm(packages, targets, {});
  }

  test('the ABI is that of the pinned Node', () => {
    expect(nodeOnPcs).toEqual({ major: parseInt(process.versions.node), abi: Number(process.versions.modules) });
  });

  test('plain JavaScript serves all, also those that the pool lacks', async () => {
    const { builds } = await toolkitOf({ 'index.js': reader }, ['linux-x64']);
    expect(Object.keys(builds)).toEqual(['linux-x64', 'linux-arm64', 'win-x64']);
  });

  test.each([
    [{ 'prebuilds/a.node': addon('napi_register_module_v1') }, /fast has no binary for it/],
    [{ 'index.js': reader, 'package.json': { os: ['!win32'] } }, /is for other platforms/],
    [
      { 'index.js': reader, 'package.json': { scripts: { install: 'fetch' } }, tool: addon('') },
      /has no binary for it/,
    ],
    [{ 'index.js': reader, 'aux.js': '' }, /node_modules\/fast\/aux\.js .*Windows does not allow/],
  ])('one that cannot be served is left out with the reason (%#)', async (files, reason) => {
    const { builds, whyNot } = await toolkitOf(files);
    expect([Object.keys(builds), whyNot]).toEqual([['linux-x64'], { 'win-x64': expect.stringMatching(reason) }]);
  });

  test.each([
    [{ 'prebuilds/a.node': addon('node_register_module_v115') }, /for linux-x64: fast has no binary for Node 26/],
    [{ 'binding.gyp': '{}' }, /for linux-x64 or win-x64: fast has not been built\. Run "npm rebuild fast"/],
    [
      { 'index.js': reader, 'package.json': { dependencies: { absent: '1' } } },
      /fast needs absent, which is not installed/,
    ],
  ])('where none can, that is the error (%#)', (files, message) => expect(toolkitOf(files)).rejects.toThrow(message));
});
