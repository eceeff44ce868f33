// Makes one ES module of a task and all that it imports, so that a PC needs neither its files nor npm.
import { existsSync } from 'node:fs';
import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { formatSize, GridError, sha256 } from '@idlegrid/basics';
import { limits } from '@idlegrid/protocol';
import type { BuildFailure, Message, Metafile, Plugin } from 'esbuild';
import { cannotRead } from './cannot-read.ts';
import { installedFile } from '@idlegrid/installation';

export interface Bundle {
  fileName: string;
  code: Buffer;
  hash: string;
  exports: string[];
}

/** Addons that their users try, and do without. */
const optionalAddons = ['bufferutil', 'utf-8-validate', 'pg-native', 'msgpackr-extract', 'cpu-features'];

/** What CommonJS code expects. As globals, they cannot collide with a module's own declarations. */
const commonJsGlobals =
  "Object.assign(globalThis, { require: process.getBuiltinModule('module').createRequire(process.execPath), " +
  '__filename: import.meta.filename, __dirname: import.meta.dirname });';

const ownPackage: Plugin = {
  name: 'idlegrid',
  setup(build) {
    // It is always this installation's copy, so a task's folder needs no node_modules.
    build.onResolve({ filter: /^idlegrid(\/task)?$/ }, () => ({ path: 'task', namespace: 'idlegrid' }));
    build.onLoad({ filter: /^task$/, namespace: 'idlegrid' }, async () => ({
      contents: await readFile(installedFile('dist/task.js')),
    }));
  },
};

export async function bundleModule(path: string): Promise<Bundle> {
  const entry = await realpath(path).catch(cannotRead(path));
  if (!/\.[cm]?[jt]sx?$/i.test(entry) || !(await stat(entry)).isFile()) {
    throw new GridError(`${path} is not a .ts, .js or .mjs file. For a program in another language, use --exec.`);
  }
  const folder = dirname(entry);
  const { build } = await import('esbuild');
  const { outputFiles, metafile } = await build({
    entryPoints: [entry],
    // Stack traces then name files as their author does, and the hash is the same from any working directory.
    absWorkingDir: folder,
    outfile: 'task.bundle.mjs',
    write: false,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node26',
    sourcemap: 'inline',
    sourcesContent: false,
    metafile: true,
    banner: { js: commonJsGlobals },
    external: optionalAddons,
    loader: { '.node': 'empty' },
    plugins: [ownPackage],
    logLevel: 'silent',
  }).catch((failure: Partial<BuildFailure>) => {
    if (!failure.errors) throw failure;
    const problems = failure.errors.slice(0, 5).map((message) => describeProblem(message, folder));
    throw new GridError(`Cannot bundle ${path}:\n${problems.join('\n')}`);
  });
  refuseAddons(path, folder, metafile);
  const code = Buffer.from(outputFiles[0]!.contents);
  if (code.length > limits.codeBytes) {
    throw new GridError(
      `With its imports, ${path} is ${formatSize(code.length)}, and the limit is ${formatSize(limits.codeBytes)}. ` +
        'Send data with --file instead of importing it.',
    );
  }
  return { fileName: basename(path), code, hash: sha256(code), exports: Object.values(metafile.outputs)[0]!.exports };
}

function describeProblem({ text, location }: Message, folder: string): string {
  const remedy = /^Could not resolve "[^./]/.test(text) ? '. Is it installed? Run npm install beside the task' : '';
  if (!location) return `  ${text}${remedy}`;
  const place = `${relative('', resolve(folder, location.file))}:${location.line}:${location.column + 1}`;
  return `  ${place}: ${text}${remedy}\n    ${location.lineText.trim().slice(0, 200)}`;
}

/** Most addons are loaded by a computed path that a bundler cannot see, so their packages are known by their files. */
function refuseAddons(path: string, folder: string, { inputs }: Metafile): void {
  const packageOf = (input: string): string => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? input;
  const addon = [...new Set(Object.keys(inputs).map(packageOf))].find(
    (place) =>
      ['binding.gyp', 'prebuilds'].some((sign) => existsSync(join(folder, place, sign))) ||
      Object.keys(inputs).some((input) => input.endsWith('.node') && packageOf(input) === place),
  );
  if (!addon) return;
  const [importer] = Object.entries(inputs).find(
    ([input, { imports }]) => packageOf(input) !== addon && imports.some((each) => packageOf(each.path) === addon),
  ) ?? [path];
  throw new GridError(
    `Cannot bundle ${path}: ${importer} imports ${addon.replace(/^.*node_modules\//, '')}, a native addon, which ` +
      'is built for one kind of PC. Use a package in plain JavaScript or WebAssembly, or a program with --exec.',
  );
}
