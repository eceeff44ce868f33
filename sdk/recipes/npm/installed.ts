// The npm packages on the author's disk, found as Node finds them. So it does not matter which tool installed them.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { GridError } from '@idlegrid/basics';

export interface Manifest {
  name?: string;
  version?: string;
  os?: string | string[];
  cpu?: string | string[];
  libc?: string | string[];
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
}

export interface Installed {
  /** With no link in it. */
  folder: string;
  name: string;
  manifest: Manifest;
  /** Those that are installed, by the names that it imports them under. */
  dependencies: Map<string, Installed>;
}

/** Addons that the packages which use them try, and do without. They stay behind, so that they shut out no platform. */
export const accelerators = [
  'bufferutil',
  'utf-8-validate',
  'pg-native',
  'msgpackr-extract',
  'cpu-features',
  'fsevents',
];
const buildLeftovers = /(^|\/)build\/(node_gyp_bins|(Release|Debug)\/(obj|obj\.target|\.deps))$/;

/** Empty where there is none, as in a folder of generated code. */
export function manifestIn(folder: string): Manifest {
  try {
    return Object(JSON.parse(new TextDecoder().decode(readFileSync(join(folder, 'package.json'))))) as Manifest;
  } catch {
    return {};
  }
}

export function findPackage(name: string, from: string): string | undefined {
  for (let folder = from; ; folder = dirname(folder)) {
    const candidate = join(folder, 'node_modules', name);
    if (existsSync(candidate)) return realpathSync(candidate);
    if (folder === dirname(folder)) return undefined;
  }
}

/** The package in a node_modules folder that this path is in, and the name that it has there. */
export function installedAround(path: string): { folder: string; name: string } | undefined {
  const [folder, name] = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/.exec(path) ?? [];
  return folder === undefined ? undefined : { folder, name: name!.replace(sep, '/') };
}

/** These packages and all that they depend on, by their folders. */
export function withDependencies(folders: Iterable<string>): Map<string, Installed> {
  const all = new Map<string, Installed>();
  function add(folder: string): Installed {
    if (!all.has(folder)) {
      const manifest = manifestIn(folder);
      all.set(folder, {
        folder,
        name: installedAround(folder)?.name ?? manifest.name!,
        manifest,
        dependencies: new Map(),
      });
    }
    return all.get(folder)!;
  }
  for (const folder of folders) add(folder);
  for (const { folder, name: owner, manifest, dependencies } of all.values()) {
    const { dependencies: required = {}, optionalDependencies: optional = {}, peerDependencies: peers } = manifest;
    for (const name of Object.keys({ ...required, ...optional, ...peers }).sort()) {
      const isRequired = Object.hasOwn(required, name) && !Object.hasOwn(optional, name);
      // The bundle has its own copy of idlegrid/task.
      if (name === 'idlegrid' || (!isRequired && accelerators.includes(name))) continue;
      const found = findPackage(name, folder);
      if (found) dependencies.set(name, add(found));
      else if (isRequired)
        throw new GridError(`${owner} needs ${name}, which is not installed. Run npm install beside the task.`);
    }
  }
  return all;
}

/** Paths from its folder, with forward slashes. A workspace's hidden files, such as .env and .git, stay behind. */
export function filesOf(folder: string): { path: string; bytes: number }[] {
  const isWorkspace = installedAround(folder)?.folder !== folder;
  const files: { path: string; bytes: number }[] = [];
  function walk(prefix: string, above: string[]): void {
    const real = realpathSync(join(folder, prefix));
    if (above.includes(real)) return;
    for (const name of readdirSync(real).sort()) {
      const path = prefix + name;
      if (path === 'node_modules' || buildLeftovers.test(path) || (isWorkspace && name.startsWith('.'))) continue;
      const stats = statSync(join(real, name), { throwIfNoEntry: false });
      if (stats?.isDirectory()) walk(`${path}/`, [...above, real]);
      else if (stats?.isFile()) files.push({ path, bytes: stats.size });
    }
  }
  walk('', []);
  return files;
}
