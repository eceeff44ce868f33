// The start of every bundle. It hands the bundle's files to Node's own loaders, each as the module that it was.
import type { ResolveHookContext } from 'node:module';

export interface PackedFile {
  format: 'module' | 'commonjs' | 'json';
  source: string;
  /** The path of the file that each specifier stands for. */
  imports?: Record<string, string>;
  requires?: Record<string, string>;
}

/**
 * Makes each file appear at its path from the bundle, and gives the URL of the first. Files that are not in the bundle
 * load as usual. This function's own text goes into the bundle, so it may use nothing else of this module.
 */
export function serveFiles(bundleUrl: string, files: [path: string, file: PackedFile][]): string {
  const modules = process.getBuiltinModule?.('node:module');
  if (!modules?.registerHooks) throw new Error('Running a task in this process takes Node 22.15 or later.');
  const { fileURLToPath, pathToFileURL } = process.getBuiltinModule('node:url');
  const paths = process.getBuiltinModule('node:path');
  const folder = paths.dirname(fileURLToPath(bundleUrl));
  const urls = new Map(files.map(([path]) => [path, pathToFileURL(paths.join(folder, path)).href]));
  const byUrl = new Map(files.map(([path, file]) => [urls.get(path)!, file]));
  if (byUrl.size < files.length)
    throw new Error("Two of the task's files have one path here. Rename a folder above it.");

  const find = (specifier: string, { parentURL = bundleUrl, conditions }: ResolveHookContext): string | undefined => {
    const isRequired = conditions.includes('require');
    const known = byUrl.get(parentURL)?.[isRequired ? 'requires' : 'imports'];
    if (known && Object.hasOwn(known, specifier)) return urls.get(known[specifier]!);
    if (!/^(\.\.?\/|file:)/.test(specifier)) return undefined;
    const endings = isRequired ? ['', '.js', '.json', '/index.js'] : [''];
    return endings.map((ending) => URL.parse(specifier + ending, parentURL)?.href ?? '').find((url) => byUrl.has(url));
  };

  modules.registerHooks({
    resolve(specifier, context, next) {
      const url = find(specifier, context);
      return url ? { url, format: byUrl.get(url)!.format, shortCircuit: true } : next(specifier, context);
    },
    load(url, context, next) {
      const file = byUrl.get(url);
      return file ? { format: file.format, source: file.source, shortCircuit: true } : next(url, context);
    },
  });
  return urls.get(files[0]![0])!;
}
