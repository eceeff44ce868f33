import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { idlegridBin } from '../../support/processes.ts';
import { tempDir } from '../../support/temp-dir.ts';
import { UserShell } from '../../support/user-shell.ts';
import { addAbsentPc, builtIn, otherArch, sharedDir } from './stage.ts';

const versions = { sharp: '0.35.6', 'better-sqlite3': '13.2.0', 'sql.js': '1.17.0', 'geoip-lite': '1.4.10' };
const [project, cache] = [sharedDir(), sharedDir()];
const env = { XDG_CACHE_HOME: cache };
const inOrder = ['--range', '1..2', '--memory', '1GB', '-o', '-', '--output-format', 'jsonl'];

function write(dir: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
}

const npm = (cwd: string, ...args: string[]) =>
  execFileSync('npm', args, { cwd, stdio: 'pipe', env: { ...process.env, npm_config_local_prefix: undefined } });

function plainLoop(task: string) {
  const script = `const { default: task } = await import(process.argv[1]); for (const n of [1, 2]) console.log(JSON.stringify(await task(n)));`;
  return execFileSync(process.execPath, ['--no-warnings', '--input-type=module', '-e', script, task], {
    encoding: 'utf8',
  });
}

const thumbnail = `(await sharp({ create: { width: 40, height: 20, channels: 3, background: 'teal' } }).resize(n * 10).png().toBuffer()).toString('base64')`;
const useAll = `async (n) => ({
  png: ${thumbnail},
  native: new Database(':memory:').prepare('select ? * 2 as n, sqlite_version() as version').get(n),
  wasm: new (await initSqlJs()).Database().exec('select 3 * ' + n)[0].values,
  country: geoip.lookup('8.8.8.' + n).country,
})`;

describeNeeding(['npm', 'bwrap'], 'real npm packages', () => {
  beforeAll(() => {
    write(project, {
      'package.json': { dependencies: versions },
      'all.mjs': `import sharp from 'sharp'; import Database from 'better-sqlite3'; import initSqlJs from 'sql.js';
        import geoip from 'geoip-lite'; export default ${useAll};`,
      'all.cjs': `const sharp = require('sharp'), Database = require('better-sqlite3'), initSqlJs = require('sql.js'),
        geoip = require('geoip-lite'); module.exports = ${useAll};`,
      'below.ts': `export { default } from 'thumbnails';`,
    });
    npm(project, 'install', '--ignore-scripts', '--no-audit');
    write(project, {
      'node_modules/thumbnails/index.js': `const sharp = require('sharp'); module.exports = async (n) => ${thumbnail};`,
    });
  });

  test('work when simply imported or required', async () => {
    const grid = await startGrid();
    await grid.startAgent();
    const expected = plainLoop(join(project, 'all.mjs'));
    expect(JSON.parse(expected.split('\n')[1])).toMatchObject({ native: { n: 4 }, wasm: [[6]], country: 'US' });
    const run = (task: string) => grid.run(['run', join(project, task), ...inOrder], { env });
    expect(await run('all.mjs')).toMatchObject({
      stdout: expected,
      stderr: expect.stringMatching(/Packing better-sqlite3, /),
    });
    expect(await run('all.cjs')).toMatchObject({ stdout: expected, stderr: expect.not.stringMatching(/Packing/) });
  });

  test("work below an ordinary package, and other platforms get their binaries at the author's version", async () => {
    const grid = await startGrid();
    await grid.startAgent();
    await addAbsentPc(grid, 'Windows_NT', 'x64');
    await addAbsentPc(grid, 'Linux', otherArch);
    const fresh = tempDir();
    const run = (more = {}) =>
      grid.run(['run', join(project, 'below.ts'), ...inOrder], { env: { XDG_CACHE_HOME: fresh, ...more } });
    const stdout = plainLoop(join(project, 'below.ts'));

    const offline = await run({ npm_config_offline: 'true', npm_config_cache: tempDir() });
    expect(offline).toMatchObject({
      stdout,
      stderr: expect.stringMatching(/win-x64, so those PCs are left out: npm got no binaries of sharp/),
    });
    expect(await run()).toMatchObject({ stdout, stderr: expect.not.stringMatching(/left out/) });
    const binaries = builtIn(fresh).map(({ names, read }) => {
      const manifests = names().filter((name) =>
        /@img\/sharp-(libvips-)?(linux|win32|darwin)[^/]*\/package\.json$/.test(name),
      );
      const each = manifests.map((name) => JSON.parse(read(name).toString()));
      expect(each.find(({ name }) => !name.includes('libvips')).version).toBe(versions.sharp);
      return each.map(({ name }) => name.replace('@img/sharp-', '')).join(' ');
    });
    expect(new Set(binaries)).toEqual(
      new Set(['libvips-linux-arm64 linux-arm64', 'libvips-linux-x64 linux-x64', 'win32-x64']),
    );
  });

  test("work in a local run, from a workspace in pnpm's layout", async () => {
    const shell = new UserShell();
    write(shell.dir, {
      'pnpm-workspace.yaml': 'packages: [job, thumbnails]',
      'package.json': {},
      'job/package.json': { name: 'job', dependencies: { thumbnails: 'workspace:*' } },
      'thumbnails/package.json': { name: 'thumbnails', version: '1.0.0', dependencies: { sharp: versions.sharp } },
    });
    cpSync(join(project, 'below.ts'), join(shell.dir, 'job/task.ts'));
    cpSync(join(project, 'node_modules/thumbnails/index.js'), join(shell.dir, 'thumbnails/index.js'));
    npm(shell.dir, 'exec', '--yes', '--', 'pnpm@10.34.9', 'install', '--ignore-scripts', '--store-dir', 'store');
    const { stdout, stderr } = await shell.run([idlegridBin, 'run', '--local', 'job/task.ts', ...inOrder], { env });
    expect(stdout, stderr).toBe(plainLoop(join(project, 'below.ts')));
  });
});

describeNeeding(['npm', 'bwrap', 'g++', 'make', 'python3'], 'an addon that was built for Node 20', () => {
  test('is built again for the PCs of this platform, and leaves the others out', async () => {
    const grid = await startGrid();
    await grid.startAgent();
    await addAbsentPc(grid, 'Windows_NT', 'x64');
    const folder = join(grid.dir, 'node_modules/old');
    write(folder, {
      'package.json': { name: 'old', version: '1.0.0' },
      'index.js': `module.exports = require('./build/Release/old.node');`,
      'binding.gyp': { targets: [{ target_name: 'old', sources: ['old.cc'] }] },
      'old.cc': `#include <node.h>
        static void Abi(const v8::FunctionCallbackInfo<v8::Value>& call) { call.GetReturnValue().Set(NODE_MODULE_VERSION); }
        NODE_MODULE_INIT() { NODE_SET_METHOD(exports, "abi", Abi); }`,
      'build/Release/stand-in.c': 'void node_register_module_v115(void) {}',
    });
    execFileSync('gcc', ['-shared', '-o', 'old.node', 'stand-in.c'], { cwd: join(folder, 'build/Release') });
    const before = readFileSync(join(folder, 'build/Release/old.node'));
    grid.write('task.mjs', `import old from 'old'; export default () => old.abi();`);
    const { stdout, stderr } = await grid.run(['run', 'task.mjs', ...inOrder], { env });
    expect(stdout, stderr).toBe(`${process.versions.modules}\n`.repeat(2));
    expect(stderr).toMatch(
      /Building old 1\.0\.0 for Node 26[^]*win-x64, so those PCs are left out: old 1\.0\.0 has no binary for it/,
    );
    expect(readFileSync(join(folder, 'build/Release/old.node'))).toEqual(before);
  });
});
