// Makes one ES module of a task and all that it imports, so that a PC needs neither its files nor npm. The files are not
// merged, which would change their names, modes and places: the bundle holds each apart, and has Node load it.
import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { formatSize, GridError, sha256 } from '@idlegrid/basics';
import { installedFile } from '@idlegrid/installation';
import { limits } from '@idlegrid/protocol';
import { cannotRead } from '@idlegrid/records/file-errors';
import { findGraph } from './bundle/graph.ts';
import { serveFiles } from './bundle/loader.ts';
import { pack, type Packed } from './bundle/pack.ts';
import type { Packages } from './recipes/npm/packages.ts';

export interface Bundle {
  fileName: string;
  code: Buffer;
  hash: string;
  exports: string[];
  /** The npm packages that it cannot hold. They travel as a toolkit. */
  packages?: Packages;
  /** The same code for this machine, where it loads those packages from where they are installed. */
  codeForHere(): Buffer;
}

export async function bundleModule(path: string): Promise<Bundle> {
  const entry = await realpath(path).catch(cannotRead(path));
  if (!/\.[cm]?[jt]sx?$/i.test(entry) || !(await stat(entry)).isFile()) {
    throw new GridError(`${path} is not a .ts, .js or .mjs file. For a program in another language, use --exec.`);
  }
  const ownSource = await readFile(installedFile('dist/task.js'), 'utf8');
  const graph = await findGraph(path, entry, ownSource);
  const packed = await pack(graph, dirname(entry), ownSource);
  const code = Buffer.from(textOf(packed));
  if (code.length > limits.codeBytes) {
    throw new GridError(
      `With its imports, ${path} is ${formatSize(code.length)}, and the limit is ${formatSize(limits.codeBytes)}. ` +
        'Send data with --file instead of importing it.',
    );
  }
  const { packages } = graph;
  const codeForHere = (): Buffer => (packages ? Buffer.from(textOf(asInstalled(packed, packages))) : code);
  return { fileName: basename(path), code, hash: sha256(code), exports: packed.exports, packages, codeForHere };
}

function asInstalled({ files, exports }: Packed, { layout }: Packages): Packed {
  const installedAt = (place: string): string => {
    const home = [...layout.keys()].sort().findLast((each) => place.startsWith(`${each}/`))!;
    return layout.get(home)!.folder + place.slice(home.length);
  };
  return {
    files: files.map(([path, file]) => [path, { ...file, place: file.place && installedAt(file.place) }]),
    exports,
  };
}

function textOf({ files, exports }: Packed): string {
  const names = exports.map((name) => JSON.stringify(name));
  return [
    `const task = await import((${serveFiles.toString()})(import.meta.url, ${JSON.stringify(files)}));`,
    ...names.map((name, at) => `const _${at} = task[${name}];`),
    `export { ${names.map((name, at) => `_${at} as ${name}`).join(', ')} };\n`,
  ].join('\n');
}
