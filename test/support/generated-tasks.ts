// Small tasks of several modules, and records that tell them what to return.
import * as fc from 'fast-check';

/** Expressions whose value depends on how a module is loaded, or on the machine's settings. */
const probes = [
  `fs.readFileSync(path.join(folder, 'beside.txt'), 'utf8')`,
  'path.basename(file)',
  'new Order().constructor.name + Order.none.constructor.name',
  '[Order.name, helper.name, (function helper() { function helper() {} return helper.name; })()]',
  '(function () { return this === undefined; })()',
  '(() => { try { Object.freeze({}).a = 1; } catch (error) { return error.name; } })()',
  'typeof topThis + typeof require + typeof __dirname',
  'order.join()',
  'new Date(record.time).toISOString()',
  'String(new Date(record.time))',
  'new Date(record.time).toLocaleString()',
  '(record.time.length * 1234.5).toLocaleString()',
  `['z', 'ä', 'Z', 'a', 'ch', 'd'].sort((one, other) => one.localeCompare(other))`,
];

const moduleShape = fc.record({
  extension: fc.constantFrom('mjs', 'cjs', 'mts', 'js'),
  folder: fc.constantFrom('.', 'lib', 'lib/deep é', 'modern'),
  isMarked: fc.boolean(),
  probes: fc.subarray(probes),
  /** How it reaches each of the modules after it. */
  links: fc.array(fc.constantFrom('none', 'default', 'named', 'namespace', 'dynamic'), { minLength: 4, maxLength: 4 }),
});

/** What a task can put in its result. `cause` is what a rejection must name, where JSON cannot hold it. */
export const leaves = {
  data: { source: 'record.data' },
  nothing: { source: 'undefined' },
  date: { source: 'new Date(record.time)' },
  instance: { source: 'new (class { #hidden = 1; shown = record.data; })()' },
  toJson: { source: '({ toJSON: () => record.data })' },
  bigInt: { source: 'BigInt(record.time.length)' },
  largeNumber: { source: '1e8 * 1e8' },
  invalidDate: { source: `new Date('31/12/2024')`, cause: 'Invalid Date' },
  nan: { source: '0 / 0', cause: 'NaN' },
  infinity: { source: '-1 / 0', cause: 'Infinity' },
  map: { source: 'new Map([[1, 2]])', cause: 'Map' },
  keys: { source: 'new Map([[1, 2]]).keys()', cause: 'Iterator' },
  error: { source: `new Error('held')`, cause: 'Error' },
  bytes: { source: 'new Uint8Array(2)', cause: 'bytes' },
  buffer: { source: `Buffer.from('a')`, cause: 'bytes' },
  method: { source: '() => 1', cause: 'function' },
  half: { source: `'😀'.slice(1)`, cause: 'half of a character' },
  thrown: { source: `(() => { throw new RangeError('out of ' + record.time); })()` },
};

const leafNames = Object.keys(leaves);
const soundNames = leafNames.filter((name) => !leaves[name].cause && name !== 'thrown');

/** A tree of arrays and objects, with the names of leaves at its ends. */
const recipe = fc.letrec((tie) => ({
  node: fc.oneof(
    { maxDepth: 2 },
    fc.oneof({ weight: 4, arbitrary: fc.constantFrom(...soundNames) }, fc.constantFrom(...leafNames)),
    fc.array(tie('node'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('a', 'b', 'due'), tie('node'), { noNullPrototype: true }),
  ),
})).node;

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string(),
  fc.constantFrom('__proto__', '\t \t', '1e400', 'toJSON'),
);
const data = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
      fc.integer(),
      fc.bigInt(),
      fc.constantFrom(null, true, 2 ** 53, 1e21, 5n),
      text,
    ),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(text, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
})).value;

/** A time with no zone, as a spreadsheet has it. */
const time = fc
  .date({ min: new Date('1975'), max: new Date('2035'), noInvalidDate: true })
  .map((date) => date.toISOString().slice(0, 16).replace('T', ' '));

/** The kind of generator that a record gets, and how many values it yields. */
const fansOut = fc.option(fc.tuple(fc.constantFrom('plain', 'waiting'), fc.nat(4)), { freq: 2 });

export const records = fc.array(fc.record({ data, time, recipe, fansOut }, { noNullPrototype: true }), {
  minLength: 20,
  maxLength: 40,
});

/** The sources by their paths, with `task.mjs` as the entry, and the data files that lie beside them. */
export const tasks = fc.array(moduleShape, { minLength: 2, maxLength: 5 }).map((shapes) => {
  const modules = shapes.map((shape, at) => ({
    ...shape,
    path: `${shape.folder}/m${at}.${shape.extension}`,
    isEsm: shape.extension[0] === 'm' || (shape.extension === 'js' && shape.folder === 'modern'),
  }));
  const sources = {
    'task.mjs': entrySource(modules[0].path),
    'modern/package.json': '{"type":"module"}',
    ...Object.fromEntries(modules.map((each, at) => [each.path, sourceOf(each, modules.slice(at + 1))])),
  };
  const beside = modules.map(({ folder }) => [folder === '.' ? 'beside.txt' : `${folder}/beside.txt`, `in ${folder}`]);
  return { sources, files: Object.fromEntries(beside) };
});

function entrySource(first) {
  return `import * as first from './${first}';
    const leaves = { ${leafNames.map((name) => `${name}: (record) => ${leaves[name].source}`).join(',\n')} };
    function cook(recipe, record) {
      if (typeof recipe === 'string') return leaves[recipe](record);
      if (Array.isArray(recipe)) return recipe.map((each) => cook(each, record));
      return Object.fromEntries(Object.entries(recipe).map(([key, each]) => [key, cook(each, record)]));
    }
    // It yields one object again and again, and makes its last value only after the others have gone.
    function* plain(record, seen, count) {
      const page = { seen };
      for (page.number = 1; page.number <= count; page.number++) {
        if (page.number === count) page.made = cook(record.recipe, record);
        yield page;
        yield undefined;
      }
      return 'no result';
    }
    async function* waiting(...args) {
      for (const value of plain(...args)) yield await new Promise((resolve) => setImmediate(resolve, value));
    }
    export default async (record) => {
      const [seen, [kind, count] = []] = [await first.look(record), record.fansOut ?? undefined];
      return kind ? { plain, waiting }[kind](record, seen, count) : { seen, made: cook(record.recipe, record) };
    };`;
}

function sourceOf({ path, folder, isEsm, isMarked, probes: chosen, links }, later) {
  const up = folder === '.' ? './' : '../'.repeat(folder.split('/').length);
  const used = later.map((target, at) =>
    linkTo(`'${up}${target.path}'`, at === 0 ? links[0].replace('none', 'named') : links[at], `m${at}`, isEsm),
  );
  const head = isEsm
    ? `import fs from 'node:fs'; import path from 'node:path'; import { fileURLToPath } from 'node:url';
       const [folder, file] = [fileURLToPath(new URL('.', import.meta.url)), import.meta.filename];`
    : `const fs = require('fs'), path = require('path'), folder = __dirname, file = __filename;`;
  const tail = isEsm
    ? `export { look }; export default { look, kind: 'default' };`
    : `${isMarked ? 'exports.__esModule = true;' : ''} exports.look = look; exports.default = { look, kind: 'inner' };`;
  return `${head}
    ${used.map(({ declaration }) => declaration).join('\n')}
    const topThis = this, order = (globalThis.order ??= []);
    order.push('${path}');
    class Order { static none = new Order(); }
    const helper = () => {};
    async function look(record) { return [${[...chosen, ...used.map(({ use }) => use)].join(',\n')}]; }
    ${tail}`;
}

function linkTo(specifier, link, name, isEsm) {
  const describe = (value) => `[Object.keys(${value}), ${value}.default?.kind, await ${value}.look(record)]`;
  if (link === 'none') return { declaration: '', use: 'null' };
  if (link === 'dynamic') return { declaration: '', use: describe(`(await import(${specifier}))`) };
  if (!isEsm) return { declaration: `const ${name} = require(${specifier});`, use: describe(name) };
  if (link === 'named')
    return { declaration: `import { look as ${name} } from ${specifier};`, use: `await ${name}(record)` };
  if (link === 'default') return { declaration: `import ${name} from ${specifier};`, use: describe(name) };
  return {
    declaration: `import * as ${name} from ${specifier};`,
    use: `[Object.keys(${name}), await ${name}.look(record)]`,
  };
}
