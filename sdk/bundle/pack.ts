// Turns a task's graph into the files of its bundle, each with its path and with where its specifiers lead.
import { sha256 } from '@idlegrid/basics';
import { compile, formatOf, type Compiled } from './compile.ts';
import { facadeOf, namesAskedBy, namesIn, takeWhole, wholeName } from './facade.ts';
import { fileOf, ownInput, type Graph } from './graph.ts';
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
      const file = fileOf(name, folder);
      return graph.places.has(name)
        ? { format: formatOf(file, input), source: '', isLoose: false }
        : compile(file, input);
    }),
  );
  standInForTypes(compiled);

  const files = new Map<string, PackedFile>();
  for (const [place, [name, input]] of inputs.entries()) {
    const { format, source } = compiled[place]!;
    const file: PackedFile = { format, source, place: graph.places.get(name) };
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
  const formatAt = (specifier: string): PackedFile['format'] => files.get(imports[specifier]!)!.format;
  const specifiers = Object.keys(imports).filter((specifier) => ['commonjs', 'json'].includes(formatAt(specifier)));
  if (specifiers.length === 0 || file.format === 'wasm') return;
  // A declared ES module sees of CommonJS only the names that Node would show it.
  const seenWhole = specifiers.filter((specifier) => isLoose || formatAt(specifier) === 'json');
  const { source, taken } = takeWhole(file.source, new Set(seenWhole));
  file.source = source;
  const asked = namesAskedBy(source);
  for (const specifier of specifiers) {
    const target = imports[specifier]!;
    const found = formatAt(specifier) === 'commonjs' ? [...(await namesIn(target, files)), 'module.exports'] : [];
    if (taken.has(specifier)) found.push(wholeName);
    const names = [...found, ...(asked.get(specifier) ?? [])];
    const facade = facadeOf(target, names, isLoose ? 'loose' : 'node', files.get(target)!.place !== undefined);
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

/** A runner may start only two folders below the root, so each further step up is written as a folder named `_`. */
function pathOf(input: string): string {
  if (input === ownInput) return 'node_modules/idlegrid/task.mjs';
  return input
    .replace(/ with \{ type: 'json' \}$/, '')
    .replace(/^([a-z]):/i, '../../$1')
    .replace(/(?<=^\.\.\/\.\.\/)(\.\.\/)+/, (steps) => steps.replaceAll('..', '_'));
}
