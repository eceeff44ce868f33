// Finds the files that a task imports, and refuses those that cannot travel.
import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { BuildFailure, BuildResult, Message, Metafile, Plugin } from 'esbuild';
import { followRenamedRequires, withoutStandIns } from './renamed-requires.ts';

export interface Graph {
  /** By esbuild's name for each file, which is its path from the entry's folder. */
  inputs: Metafile['inputs'];
  entry: string;
  /** Empty where the entry is CommonJS. */
  exports: string[];
}

/** The name of `idlegrid/task` among the inputs. */
export const ownInput = 'idlegrid:task';

/** Addons that their users try, and do without. */
const optionalAddons = ['bufferutil', 'utf-8-validate', 'pg-native', 'msgpackr-extract', 'cpu-features'];

export async function findGraph(path: string, entryFile: string, ownSource: string): Promise<Graph> {
  const folder = dirname(entryFile);
  const { build } = await import('esbuild');
  const scan = (format: 'esm' | 'cjs'): Promise<BuildResult<{ metafile: true }>> =>
    build({
      entryPoints: [entryFile],
      absWorkingDir: folder,
      outfile: 'unused.mjs',
      write: false,
      bundle: true,
      metafile: true,
      format,
      platform: 'node',
      target: 'node26',
      // Node's own, in place of esbuild's "module".
      conditions: ['module-sync'],
      external: [...optionalAddons, 'data:*'],
      loader: { '.node': 'empty' },
      plugins: [ownPackage(ownSource), followRenamedRequires],
      logLevel: 'silent',
    });
  // Only the first format allows a top-level await, and only the second allows all of sloppy mode.
  const { metafile } = await scan('esm').catch((failure: Partial<BuildFailure>) =>
    scan('cjs').catch(() => {
      if (!failure.errors) throw failure;
      const problems = failure.errors.slice(0, 5).map((message) => describeProblem(message, folder));
      throw new GridError(`Cannot bundle ${path}:\n${problems.join('\n')}`);
    }),
  );
  const inputs = withoutStandIns(metafile.inputs);
  refuseAddons(path, folder, inputs);
  const { entryPoint, exports } = metafile.outputs['unused.mjs']!;
  return { inputs, entry: entryPoint!, exports };
}

/** It is always this installation's copy, so a task's folder needs no node_modules. */
function ownPackage(contents: string): Plugin {
  return {
    name: 'idlegrid',
    setup(build) {
      build.onResolve({ filter: /^idlegrid(\/task)?$/ }, () => ({ path: 'task', namespace: 'idlegrid' }));
      build.onLoad({ filter: /^task$/, namespace: 'idlegrid' }, () => ({ contents }));
    },
  };
}

function describeProblem({ text, location }: Message, folder: string): string {
  const remedy = /^Could not resolve "[^./]/.test(text) ? '. Is it installed? Run npm install beside the task' : '';
  if (!location) return `  ${text}${remedy}`;
  const place = `${relative('', resolve(folder, location.file))}:${location.line}:${location.column + 1}`;
  return `  ${place}: ${text}${remedy}\n    ${location.lineText.trim().slice(0, 200)}`;
}

/** Most addons are loaded by a computed path that a bundler cannot see, so their packages are known by their files. */
function refuseAddons(path: string, folder: string, inputs: Metafile['inputs']): void {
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
