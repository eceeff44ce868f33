// Makes one file into what Node can load. JavaScript stays as it was written, wherever Node would take it so.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { BuildOptions, Metafile } from 'esbuild';
import type { PackedFile } from './loader.ts';

export interface Compiled extends Pick<PackedFile, 'format' | 'source'> {
  /**
   * It has `import` or types, and nothing declares it an ES module. Such a file gets what tsx gives it: `require`,
   * `__dirname`, and the `exports.default` of a package that is marked `__esModule`.
   */
  isLoose: boolean;
  /** For TypeScript: the names that it exports only as types. */
  types?: string[];
}

const commonJsNames = {
  define: { require: '__idlegridRequire', __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
  banner: { js: "const __idlegridRequire = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
};

export async function compile(file: string, input: Metafile['inputs'][string]): Promise<Compiled> {
  const dataKind = input.with?.type ?? /\.(json|txt|css)$/.exec(file)?.[1];
  if (file.endsWith('.wasm') && !dataKind)
    return { format: 'wasm', source: readFileSync(file, 'base64'), isLoose: false };
  if (dataKind) return { ...dataModule(readFileSync(file), dataKind), isLoose: false };

  const source = readFileSync(file, 'utf8');
  const isDeclared = isDeclaredModule(file);
  const format = formatOf(file, input, isDeclared);
  const isTyped = /\.([cm]?ts|[jt]sx)$/i.test(file);
  // esbuild lists its own helpers as an import.
  const hasImports = input.imports.some(({ kind, path }) => kind === 'import-statement' && path !== '<runtime>');
  const isLoose = !isDeclared && (format === 'module' || isTyped || hasImports);

  let options: BuildOptions | undefined = isTyped ? {} : undefined;
  if (format === 'commonjs' && (hasImports || isTyped)) options = { format: 'cjs' };
  else if (isLoose && /\b(require|__dirname|__filename)\b/.test(source)) options = commonJsNames;
  if (!options) return { format, source, isLoose };

  let built = await buildAlone(file, options);
  // Keeping names slows every closure, so it is asked for only where esbuild has changed one.
  if (hasNewName(built.code, source)) built = await buildAlone(file, { ...options, keepNames: true });
  const declared = source.matchAll(/\bexport\s+(?:declare\s+)?(?:interface|type)\s+([\w$]+)/g);
  const types = [...new Set(Array.from(declared, ([, name]) => name!))].filter((name) => !built.exports.includes(name));
  return { format, source: built.code, isLoose, types };
}

export function formatOf(
  file: string,
  { format }: Metafile['inputs'][string],
  isDeclared = isDeclaredModule(file),
): PackedFile['format'] {
  if (file.endsWith('.wasm')) return 'wasm';
  return !file.endsWith('.node') && (format === 'esm' || (isDeclared && !format)) ? 'module' : 'commonjs';
}

function dataModule(bytes: Buffer, kind: string): Pick<PackedFile, 'format' | 'source'> {
  const text = new TextDecoder().decode(bytes);
  if (kind === 'json') return { format: 'json', source: text };
  if (kind === 'css') return { format: 'commonjs', source: '' };
  const value = kind === 'bytes' ? `Uint8Array.fromBase64('${bytes.toString('base64')}')` : JSON.stringify(text);
  return { format: 'commonjs', source: `module.exports = ${value};` };
}

/** By its extension, or else by the nearest package.json. */
function isDeclaredModule(file: string): boolean {
  if (/\.[cm][jt]s$/i.test(file)) return /\.m[jt]s$/i.test(file);
  for (let folder = dirname(file); basename(folder) !== 'node_modules'; folder = dirname(folder)) {
    const manifest = join(folder, 'package.json');
    if (existsSync(manifest))
      return (JSON.parse(new TextDecoder().decode(readFileSync(manifest))) as { type?: string }).type === 'module';
    if (folder === dirname(folder)) break;
  }
  return false;
}

/** `build` follows the file's tsconfig.json, which `transform` does not. */
async function buildAlone(file: string, options: BuildOptions): Promise<{ code: string; exports: string[] }> {
  const { build } = await import('esbuild');
  const { outputFiles, metafile } = await build({
    ...options,
    entryPoints: [file],
    // The source map then names the file beside itself, and is the same from any working directory.
    absWorkingDir: dirname(file),
    outfile: `${basename(file)}.out.js`,
    write: false,
    metafile: true,
    platform: 'node',
    target: 'node26',
    supported: { 'import-source': true },
    sourcemap: 'inline',
    sourcesContent: false,
    logLevel: 'silent',
  });
  return { code: outputFiles[0]!.text, exports: Object.values(metafile.outputs)[0]!.exports };
}

/** esbuild adds a digit or an underscore to a name that shadows another, which shows in a function's or class's `name`. */
function hasNewName(code: string, source: string): boolean {
  const words = new Set(source.match(/[\p{ID_Continue}$]+/gu));
  const naming = /\b(?:function\*?|class) ([\w$]+)|\b([\w$]+) = (?:async |function\b|class\b|\([^\n]*\) =>)/g;
  return Array.from(code.matchAll(naming), ([, declared, assigned]) => (declared ?? assigned)!).some(
    (name) => !words.has(name) && !name.startsWith('__'),
  );
}
