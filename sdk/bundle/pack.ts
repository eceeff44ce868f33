// Turns a task's graph into the files of its bundle, each with its path and with where its specifiers lead.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { sha256 } from '@idlegrid/basics';
import { compile, type Compiled } from './compile.ts';
import { facadeOf, namesAskedBy, namesIn, takeWhole, wholeName } from './facade.ts';
import { ownInput, type Graph } from './graph.ts';
import type { PackedFile } from './loader.ts';

export interface Packed {
  /** The entry comes first. */
  files: [path: string, file: PackedFile][];
  exports: string[];
}

export async function pack(graph: Graph, folder: string, ownSource: string): Promise<Packed> {
  const inputs = Object.entries(graph.inputs).sort(([one], [other]) => (one < other ? -1 : 1));
  const compiled = await Promise.all(
    inputs.map(async ([name, input]): Promise<Compiled> => {
      if (name === ownInput) return { format: 'module', source: ownSource, isLoose: false };
      return compile(fileOf(name, folder), input);
    }),
  );
  standInForTypes(compiled);

  const files = new Map<string, PackedFile>();
  for (const [place, [name, input]] of inputs.entries()) {
    const { format, source } = compiled[place]!;
    const file: PackedFile = { format, source };
    for (const { path, kind, original, external } of input.imports) {
      if (external || original === undefined) continue;
      const isImported = kind === 'dynamic-import' || (kind === 'import-statement' && format === 'module');
      (file[isImported ? 'imports' : 'requires'] ??= {})[original] = pathOf(path);
    }
    files.set(pathOf(name), file);
  }
  for (const [place, [name]] of inputs.entries()) await addFacades(pathOf(name), compiled[place]!.isLoose, files);

  let [entry, { exports }] = [pathOf(graph.entry), graph];
  if (files.get(entry)!.format === 'commonjs') {
    const names = await namesIn(entry, files);
    exports = [...new Set(['default', ...names])].filter((name) => name !== '__esModule');
    files.set(`${entry}.mjs`, facadeOf(entry, exports, 'task'));
    entry = `${entry}.mjs`;
  }
  return { files: [[entry, files.get(entry)!], ...[...files].filter(([path]) => path !== entry)], exports };
}

/** Leads a file's imports of CommonJS and JSON through facades. Importers that ask for the same names share one. */
async function addFacades(path: string, isLoose: boolean, files: Map<string, PackedFile>): Promise<void> {
  const file = files.get(path)!;
  const { imports = {} } = file;
  const formatOf = (specifier: string): PackedFile['format'] => files.get(imports[specifier]!)!.format;
  const specifiers = Object.keys(imports).filter((specifier) => formatOf(specifier) !== 'module');
  if (specifiers.length === 0) return;
  // A declared ES module sees of CommonJS only the names that Node would show it.
  const seenWhole = specifiers.filter((specifier) => isLoose || formatOf(specifier) === 'json');
  const { source, taken } = takeWhole(file.source, new Set(seenWhole));
  file.source = source;
  const asked = namesAskedBy(source);
  for (const specifier of specifiers) {
    const target = imports[specifier]!;
    const found = formatOf(specifier) === 'commonjs' ? [...(await namesIn(target, files)), 'module.exports'] : [];
    if (taken.has(specifier)) found.push(wholeName);
    const facade = facadeOf(target, [...found, ...(asked.get(specifier) ?? [])], isLoose ? 'loose' : 'node');
    imports[specifier] = `${target}.${sha256(facade.source).slice(0, 8)}.mjs`;
    files.set(imports[specifier], facade);
  }
}

/** `export { Order } from './types'` does not say that Order is only a type, and Node would refuse to link it. */
function standInForTypes(compiled: Compiled[]): void {
  const typed = compiled.filter(({ types }) => types);
  const asked = new Set(typed.flatMap(({ source }) => [...namesAskedBy(source).values()].flat()));
  for (const file of compiled) {
    const wanted = file.format === 'module' ? (file.types?.filter((name) => asked.has(name)) ?? []) : [];
    if (wanted.length > 0)
      file.source += `let __idlegridType; export { ${wanted.map((name) => `__idlegridType as ${name}`).join(', ')} };`;
  }
}

/** esbuild's name for a file ends with the query and the attributes that it was imported with. */
function fileOf(input: string, folder: string): string {
  const file = resolve(folder, input.replace(/ with \{.*\}$/, ''));
  return existsSync(file) ? file : file.replace(/[?#][^/\\]*$/, '');
}

/** A runner may start only two folders below the root, so each further step up is written as a folder named `_`. */
function pathOf(input: string): string {
  if (input === ownInput) return 'node_modules/idlegrid/task.mjs';
  return input
    .replace(/ with \{ type: 'json' \}$/, '')
    .replace(/^([a-z]):/i, '../../$1')
    .replace(/(?<=^\.\.\/\.\.\/)(\.\.\/)+/, (steps) => steps.replaceAll('..', '_'));
}
