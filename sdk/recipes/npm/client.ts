// What the submitter's npm is asked to do. It works in a scratch folder, and never in the author's project.
import { existsSync } from 'node:fs';
import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { pinnedNode } from '@idlegrid/installation';
import type { PlatformName } from '@idlegrid/protocol';
import type { PackOptions } from '../../toolkit/archive.ts';
import { Unserved } from '../platforms.ts';
import { lastWords, run } from '../steps.ts';
import { npmTermsOf } from './binaries.ts';
import { manifestIn, withDependencies, type Installed, type Manifest } from './installed.ts';

/**
 * A package such as sharp lists one optional package for each platform, and npm installed only the author's.
 * Gives those of another platform. No script of theirs runs.
 */
export async function fetchBinaries(
  owner: Installed,
  platform: PlatformName,
  folder: string,
  options: PackOptions,
): Promise<Installed[]> {
  const optional = Object.entries(owner.manifest.optionalDependencies ?? {});
  const ownBuild = (range: string): Manifest | undefined =>
    optional
      .map(([name, other]) => (other === range ? owner.dependencies.get(name)?.manifest : undefined))
      .find((manifest) => manifest?.cpu);
  // Where a range allows several versions, the one that the author has decides.
  const absent = optional
    .filter(([name]) => !owner.dependencies.has(name))
    .map(([name, range]) => [name, (/^[\^~>*]/.test(range) && ownBuild(range)?.version) || range] as const);
  await mkdir(folder);
  await writeFile(join(folder, 'package.json'), JSON.stringify({ optionalDependencies: Object.fromEntries(absent) }));
  await copySettings(owner, folder);
  const terms = Object.entries(npmTermsOf(platform)).map(([field, value]) => `--${field}=${value}`);
  const flags = ['--ignore-scripts', '--include=optional', '--no-audit', '--no-fund', '--no-package-lock'];
  await npm(`fetch the binaries of ${owner.name}`, ['install', ...flags, ...terms], folder, {}, options);

  // npm passes over an optional package that it cannot get, and says nothing.
  const found = absent.map(([name]) => join(folder, 'node_modules', name)).filter((each) => manifestIn(each).cpu);
  const fetched = [...withDependencies(found).values()].slice(0, found.length);
  const isWhole = ({ manifest, dependencies }: Installed): boolean =>
    Object.keys(manifest.optionalDependencies ?? {}).every((name) => dependencies.has(name));
  if (fetched.length > 0 && fetched.every(isWhole)) return fetched;
  throw new Unserved(
    `npm got no binaries of ${titleOf(owner)} for it. Either the package has none, or its registry cannot be reached.`,
  );
}

/** Runs a package's install script again, in a copy of the tree that it is in, and on the Node that PCs run. */
export async function rebuild(installed: Installed, tree: string, place: string, options: PackOptions): Promise<void> {
  const node = pinnedNode();
  const home = dirname(dirname(node));
  const env = {
    PATH: `${dirname(node)}${delimiter}${process.env.PATH}`,
    ...(existsSync(join(home, 'include/node/node.h')) && { npm_config_nodedir: home }),
    JOBS: 'max',
  };
  await writeFile(join(tree, 'package.json'), '{}');
  const what = `build ${titleOf(installed)} for the Node that PCs run`;
  // "npm run" would pass over this setting.
  await copySettings(installed, tree);
  if ((await npm(what, ['config', 'get', 'ignore-scripts'], tree, env, options)).trim() === 'true')
    throw new Unserved(`It takes its install script to ${what}, and npm's setting ignore-scripts forbids that.`);
  // This only links the programs that the script may call.
  await npm(what, ['rebuild', '--ignore-scripts'], tree, env, options);
  const script = installed.manifest.scripts?.install ? ['run', 'install'] : ['exec', '--call', 'node-gyp rebuild'];
  await npm(what, script, join(tree, place), env, options);
}

export function titleOf({ name, manifest }: Installed): string {
  return manifest.version ? `${name} ${manifest.version}` : name;
}

/** The project's .npmrc may name the registry that the package came from. */
async function copySettings({ folder }: Installed, to: string): Promise<void> {
  const settings = join(folder.split(/[\\/]node_modules[\\/]/)[0]!, '.npmrc');
  if (existsSync(settings)) await copyFile(settings, join(to, '.npmrc'));
}

/** Gives what it printed. */
async function npm(what: string, args: string[], cwd: string, added: object, options: PackOptions): Promise<string> {
  // Under "npm run", these would lead it back to the author's project.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_config_(local_prefix|workspaces?|global)$/i.test(name) && !(name.toUpperCase() in added),
  );
  const how = { ...options, cwd, env: { ...Object.fromEntries(inherited), ...added } };
  // On Windows npm is a batch file, which only a shell starts. No argument comes from a package.
  const ended = await (process.platform === 'win32'
    ? run(['npm', ...args.map((word) => `"${word}"`)].join(' '), [], { ...how, shell: true })
    : run('npm', args, how));
  if (!ended) throw new Unserved(`It takes npm to ${what}. Put npm on the PATH.`);
  if (ended.isOk) return ended.stdout;
  if (/ENOSPC|No space left/.test(ended.stderr)) throw new Error('The disk is full.');
  throw new Unserved(`npm could not ${what}. It said:\n${lastWords(ended)}`);
}
