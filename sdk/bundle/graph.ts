// Finds the files that a task imports, and which of them travel in the bundle.
import { existsSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { BuildFailure, Message, Metafile, Plugin } from 'esbuild';
import { accelerators, installedAround } from '../recipes/npm/installed.ts';
import type { Packages } from '../recipes/npm/packages.ts';
import { followRenamedRequires, withoutStandIns } from './renamed-requires.ts';
import { findTravellers, reachedFrom } from './travellers.ts';
import { followWasmImports } from './wasm.ts';

export interface Graph {
  /** By esbuild's name for each file, which is its path from the entry's folder. */
  inputs: Metafile['inputs'];
  entry: string;
  /** Empty where the entry is CommonJS. */
  exports: string[];
  /** What travels as a toolkit, and where in it those of the inputs lie. Their own imports are not listed. */
  packages?: Packages;
  places: Map<string, string>;
}

/** The name of `idlegrid/task` among the inputs. */
export const ownInput = 'idlegrid:task';

export async function findGraph(path: string, entryFile: string, ownSource: string): Promise<Graph> {
  const folder = dirname(entryFile);
  const { metafile, opaque } = await scanAround(path, entryFile, ownSource);
  const { entryPoint, exports } = metafile.outputs['unused.mjs']!;
  const [all, entry] = [withoutStandIns(metafile.inputs), entryPoint!];
  const travellers = await findTravellers({ inputs: all, entry, opaque, fileOf: (input) => fileOf(input, folder) });
  const { packages, places = new Map<string, string>() } = travellers ?? {};

  // A package in the toolkit may import idlegrid/task too.
  const starts = ownInput in all ? [entry, ownInput] : [entry];
  const names = packages ? [...reachedFrom(starts, all, (input) => places.has(input))] : Object.keys(all);
  const addon = names.find((name) => name.endsWith('.node') && !places.has(name));
  if (addon) {
    throw new GridError(
      `Cannot bundle ${path}: it imports ${addon}, a native addon that is in no package. Install it as an npm ` +
        'package, which travels with its binaries.',
    );
  }
  const inputs = names.map((name) => [name, places.has(name) ? { ...all[name]!, imports: [] } : all[name]!] as const);
  return { inputs: Object.fromEntries(inputs), entry, exports, packages, places };
}

/** A package that esbuild cannot follow, such as one that requires drivers which are not installed, is left to Node. */
async function scanAround(
  path: string,
  entryFile: string,
  ownSource: string,
): Promise<{ metafile: Metafile; opaque: Set<string> }> {
  const folder = dirname(entryFile);
  const opaque = new Set<string>();
  for (;;) {
    const plugins = [ownPackage(ownSource), ...(opaque.size > 0 ? [stopAt(opaque)] : [])];
    try {
      return { metafile: await scan(entryFile, plugins), opaque };
    } catch (failure) {
      const { errors } = failure as Partial<BuildFailure>;
      if (!errors) throw failure;
      const known = opaque.size;
      for (const { location } of errors) {
        const owner = location && installedAround(resolve(folder, location.file))?.folder;
        if (owner && !entryFile.startsWith(owner + sep)) opaque.add(owner);
      }
      if (opaque.size > known) continue;
      const problems = errors.slice(0, 5).map((message) => describeProblem(message, folder));
      throw new GridError(`Cannot bundle ${path}:\n${problems.join('\n')}`);
    }
  }
}

async function scan(entryFile: string, plugins: Plugin[]): Promise<Metafile> {
  const { build } = await import('esbuild');
  const scanAs = async (format: 'esm' | 'cjs'): Promise<Metafile> => {
    const { metafile } = await build({
      entryPoints: [entryFile],
      absWorkingDir: dirname(entryFile),
      outfile: 'unused.mjs',
      write: false,
      bundle: true,
      metafile: true,
      format,
      platform: 'node',
      target: 'node26',
      // Node's own, in place of esbuild's "module".
      conditions: ['module-sync'],
      external: ['data:*'],
      loader: { '.node': 'empty' },
      plugins: [...plugins, withoutAccelerators, followWasmImports, followRenamedRequires],
      logLevel: 'silent',
    });
    return metafile;
  };
  // Only the first format allows a top-level await, and only the second allows all of sloppy mode.
  return scanAs('esm').catch((failure: unknown) => scanAs('cjs').catch(() => Promise.reject(failure)));
}

const withoutAccelerators: Plugin = {
  name: 'accelerators',
  setup(build) {
    build.onResolve({ filter: new RegExp(`^(${accelerators.join('|')})(/|$)`) }, ({ importer }) =>
      installedAround(importer) ? { external: true } : undefined,
    );
  },
};

function stopAt(packages: Set<string>): Plugin {
  const isInside = (file: string): boolean => packages.has(installedAround(file)?.folder ?? '');
  return {
    name: 'opaque-packages',
    setup(build) {
      build.onResolve({ filter: /./ }, ({ importer }) => (isInside(importer) ? { external: true } : undefined));
      // A computed path takes in a whole folder, past the hook above.
      build.onLoad({ filter: /./, namespace: 'file' }, ({ path }) =>
        isInside(path) && !/\.([cm]?js|json|wasm)$/.test(path) ? { contents: '' } : undefined,
      );
    },
  };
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

/** esbuild's name for a file ends with the query and the attributes that it was imported with. */
export function fileOf(input: string, folder: string): string {
  const file = resolve(folder, input.replace(/ with \{.*\}$/, ''));
  const bare = file.replace(/[?#][^/\\]*$/, '');
  return bare === file || existsSync(file) ? file : bare;
}
