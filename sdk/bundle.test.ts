import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../test/support/temp-dir.ts';
import { bundleModule } from './bundle.ts';

function project(files: Record<string, string>) {
  const dir = join(tempDir(), 'project');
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

describe('a bundle gives what plain Node gives for', () => {
  test.each(
    Object.entries({
      "each module's place": {
        'task.mjs': `import { relative } from 'node:path'; import a from './lib/a é.mjs'; import b from './lib/deep/b.cjs';
          import c from '../beside/c.mjs';
          console.log([...a, ...b, c].map((path) => relative(import.meta.dirname, path)));`,
        'lib/a é.mjs': `import { fileURLToPath } from 'node:url';
          export default [import.meta.filename, fileURLToPath(import.meta.url), fileURLToPath(import.meta.resolve('./deep/b.cjs'))];`,
        'lib/deep/b.cjs': `module.exports = [__dirname, __filename, module.filename, require.resolve('./d')]; require('./d');`,
        'lib/deep/d.js': '',
        '../beside/c.mjs': 'export default import.meta.dirname',
      },
      'names and source text': {
        'task.mts': `import other, { Order as Other } from './other.mjs';
          class Order { static none: Order = new Order(); }
          function outer() { function outer() {} class Order {} return [outer.name, Order.name]; }
          console.log(Order.none.constructor.name, Other.name, other.name, String(other), outer());`,
        'other.mjs': 'export class Order {}\nexport default function () { /* kept */ const inner = () => 1; }',
      },
      'strict and sloppy mode': {
        'task.mjs': `import old from './old.cjs'; console.log(old, this, typeof require, typeof __dirname);`,
        'old.cjs': `leaked = 010; with ({ a: 1 }) var b = a; Object.freeze(exports).c = 1;
          module.exports = [leaked, b, (function () { return this === globalThis; })(), this === exports, eval('b')];`,
      },
      "CommonJS's default and names": {
        'task.mjs': `import marked, { one } from './marked.cjs'; import * as all from './on.cjs'; export * from './on.cjs';
          console.log(marked, one, { ...all }, { ...(await import('./marked.cjs')) });`,
        'marked.cjs': `Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 0; exports.one = 1;`,
        'on.cjs': `module.exports = require('./marked.cjs');`,
      },
      'a dynamic import in CommonJS': {
        'task.cjs': `require('./a.mjs'); import('./marked.cjs').then((marked) => console.log(marked.default, typeof require));`,
        'a.mjs': 'export const a = 1;',
        'marked.cjs': `exports.__esModule = true; exports.default = 1;`,
      },
      'the order of loading, cycles and live names': {
        'task.mjs': `import './a.mjs'; import './b.cjs'; import { count, add } from './c.mjs'; add(); console.log(count);`,
        'a.mjs': `import { early } from './cycle.mjs'; export const late = 1; console.log('a', early);`,
        'cycle.mjs': `import { late } from './a.mjs'; export let early; try { late; } catch (error) { early = error.name; }`,
        'b.cjs': `console.log('b', require('./c.mjs').count, require('./b.cjs') === exports, __filename in require.cache);`,
        'c.mjs': `export let count = 0; export const add = () => count++; console.log('c');`,
      },
      "a package's conditions": {
        'task.mjs': `import imported from 'dual'; import required from './b.cjs'; console.log(imported, await required);`,
        'b.cjs': `module.exports = import('dual').then((imported) => [imported.default, require('dual')]);`,
        'node_modules/dual/package.json': '{"exports":{"module":"./m.mjs","import":"./i.mjs","require":"./r.js"}}',
        'node_modules/dual/m.mjs': `export default 'for bundlers'`,
        'node_modules/dual/i.mjs': `export default 'imported'`,
        'node_modules/dual/r.js': `module.exports = 'required'`,
      },
      'a require under another name': {
        'task.mjs': `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);
          console.log(require('dates')('sq'), createRequire(import.meta.url)('./data.json'));`,
        'data.json': '[1]',
        'node_modules/dates/index.js': `var aliased = require;
          module.exports = (name) => { try { return aliased('./locale/' + name); } catch { return 'January'; } };`,
        'node_modules/dates/locale/sq.js': `module.exports = 'janar'`,
      },
      'JSON, and computed paths': {
        'task.mjs': `import data from './data.json' with { type: 'json' }; import b from './b.cjs'; const name = 'sq';
          console.log(data, b.data === data, b.say(name), (await import(\`./words/\${name}.mjs\`)).default);`,
        'data.json': '\ufeff{"__proto__":1,"a":[2]}',
        'b.cjs': `module.exports = { data: require('./data'), say: (name) => require('./words/' + name) };`,
        'words/sq.js': `module.exports = 'po'`,
        'words/sq.mjs': `export default 'jo'`,
      },
    }),
  )('%s', async (_name, files) => {
    const plain = spawnSync(process.execPath, [project(files)], { encoding: 'utf8' });
    expect([plain.status, plain.stderr]).toEqual([0, '']);
    expect(await runAlone(files)).toBe(plain.stdout);
  });
});

test('a whole namespace has every name of a JSON file and, as under tsx, of a CommonJS one', async () => {
  const printed = await runAlone({
    'task.ts': `import './declared.mjs'; import main, * as rules from './rules.cjs'; import { again } from './again.ts';
      import * as marked from './marked.cjs';
      console.log(Object.keys(rules).join(), rules['b' + 'c'], again['a'], rules.default === main, rules.inherited(),
        { ...marked }, (await import('./rules.cjs')).a);`,
    'again.ts': `export * as again from './rules.cjs';`,
    'declared.mjs': `import * as rates from './rates.json';
      console.log(['AL', 'U K'].map((land) => rates[land]).join(), (await import('./rates.json')).AL);`,
    'rates.json': '{ "AL": 20, "U K": 5 }',
    'rules.cjs': `module.exports = Object.assign(Object.create({ inherited: () => 3 }), { bc: 2, a: 1 });`,
    'marked.cjs': `Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 4;`,
  });
  expect(printed).toBe('20,5 20\ndefault,bc,a 2 1 true 3 { default: 4 } 1\n');
});

test('a type may be handed on under another name', async () => {
  const printed = await runAlone({
    'task.ts': `import { one } from './index.ts'; console.log(one);`,
    'index.ts': `export { Order as Sale, one } from './types.ts';`,
    'types.ts': 'export interface Order {} export const one = 1;',
  });
  expect(printed).toBe('1\n');
});

test('code that was written for tsx or a bundler runs as it does there', async () => {
  const printed = await runAlone({
    'task.ts': `import marked from 'marked'; import { one, /* and */ two as second } from 'hidden'; import * as all from 'hidden';
      import { n } from './data'; import note from './note.txt'; import { here, Shape } from '@/index';
      await 0; const shape: Shape = 1; console.log(marked, one, second, all.three, n, note, here, shape);`,
    'tsconfig.json': '{"compilerOptions":{"paths":{"@/*":["./lib/*"]}}}',
    'lib/index.ts': `export { here, Shape } from './here.js';`,
    'lib/here.ts': `export type Shape = number; enum Size { Big = 5 }
      export const here = require('node:path').basename(__dirname) + require('./old') + Size.Big;`,
    'lib/old.ts': `import { sep } from 'node:path'; module.exports = sep;`,
    'data.json': '{"n": 4}',
    'note.txt': 'hello',
    'node_modules/marked/index.js': `exports.__esModule = true; exports.default = 'inner';`,
    'node_modules/hidden/index.js': `['one', 'two', 'three'].forEach((name, at) => (exports[name] = at + 1));`,
  });
  expect(printed).toBe('inner 1 2 3 4 hello lib/5 1\n');
});

test.each([
  [`Object.defineProperty(exports, '__esModule', { value: true }); exports.default = () => 1; exports.b = () => 2;`],
  [`module.exports = () => 1; module.exports.b = () => 2;`],
])('a CommonJS task has its default and its names: %s', async (source) => {
  const { code, exports } = await bundleModule(project({ 'task.cjs': source }));
  const path = join(tempDir(), 'code.mjs');
  writeFileSync(path, code);
  const script = 'import(process.argv[1]).then((task) => console.log(String([task.default(), task.b()])))';
  const { stdout } = spawnSync(process.execPath, ['-e', script, path], { encoding: 'utf8' });
  expect([exports, stdout]).toEqual([['default', 'b'], '1,2\n']);
});

test.each([
  ['a syntax error', { 'task.ts': '\nexport default (a: => 1' }, /task\.ts:2:20: Unexpected "=>"/],
  ['a missing package', { 'task.js': 'import "absent"' }, /task\.js:1:8: Could not resolve "absent".*npm install/],
  ['a missing file', { 'task.js': '\n\nimport "./absent.js"' }, /task\.js:3:8: Could not resolve "\.\/absent\.js"/],
  [
    'an addon file',
    { 'task.js': 'import "./a.node"', 'a.node': '\0' },
    /it imports a\.node, a native addon that is in no package/,
  ],
  ['another language', { 'task.py': 'print(1)' }, /use --exec/],
])('refuses %s', async (_name, files, message) => {
  await expect(bundleModule(project(files))).rejects.toThrow(message);
});
