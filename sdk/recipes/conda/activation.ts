// What "conda activate" would set. It is worked out once, here, so that a PC runs no script before each task.
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { isWindows, toolkitPlaceholder, ToolkitLayout, type PlatformName } from '@idlegrid/protocol';
import type { PackOptions } from '../../toolkit/archive.ts';
import { run } from '../steps.ts';
import { followBatchFile } from './batch-files.ts';

type Variables = Record<string, string>;

interface Activated {
  variables: Variables;
  /** The scripts that could not be followed to the letter. */
  unread: string[];
}

const windowsPath = [
  '',
  'Library/ucrt64/bin',
  'Library/mingw-w64/bin',
  'Library/usr/bin',
  'Library/bin',
  'Scripts',
  'bin',
];
/** The shell's own, and what scripts save for "conda deactivate". */
const unwanted = /^(_|(PATH|HOME|PWD|OLDPWD|SHLVL)$)|CONDA_BACKUP/i;
const sourceAll = String.raw`
  for script in "$@"; do . "$script"; done >/dev/null 2>&1
  for name in $(compgen -e); do printf '%s=%s\0' "$name" "$(eval "printf %s \"\$$name\"")"; done`;

export async function activate(
  prefix: string,
  prefixOnPc: string,
  platform: PlatformName,
  options: PackOptions,
): Promise<{ layout: ToolkitLayout; unread: string[] }> {
  const declared: Variables = {};
  // OpenSSL looks for it at the prefix that it was installed for, which a local run without the sandbox lacks.
  if (existsSync(join(prefix, 'ssl/cacert.pem'))) declared.SSL_CERT_FILE = `${prefixOnPc}/ssl/cacert.pem`;
  for (const file of await filesIn(prefix, 'etc/conda/env_vars.d', '.json'))
    Object.assign(declared, JSON.parse(await readFile(join(prefix, file), 'utf8')));
  const scripts = await filesIn(prefix, 'etc/conda/activate.d', isWindows(platform) ? '.bat' : '.sh');
  const { variables, unread } = await (isWindows(platform)
    ? followAll(prefix, scripts, declared)
    : runAll(prefix, scripts, declared, options));

  const placed = (value: string): string =>
    value.replaceAll(prefixOnPc, toolkitPlaceholder).replaceAll(prefix, toolkitPlaceholder);
  const env = Object.entries(variables)
    .filter(([name, value]) => !unwanted.test(name) && ToolkitLayout.shape.env.safeParse({ [name]: value }).success)
    .map(([name, value]) => [name, placed(value)]);
  const path = placed(variables.PATH ?? '')
    .split(isWindows(platform) ? ';' : ':')
    .filter((folder) => folder.startsWith(toolkitPlaceholder))
    .map((folder) => folder.slice(toolkitPlaceholder.length).split(/[/\\]/).filter(Boolean).join('/') || '.')
    .filter((folder) => existsSync(join(prefix, folder)));
  return { layout: { path: [...new Set(path)], env: Object.fromEntries(env) as Variables }, unread };
}

async function filesIn(prefix: string, folder: string, ending: string): Promise<string[]> {
  const names = await readdir(join(prefix, folder)).catch((): string[] => []);
  return names.sort().flatMap((name) => (name.endsWith(ending) ? `${folder}/${name}` : []));
}

async function followAll(prefix: string, scripts: string[], declared: Variables): Promise<Activated> {
  const PATH = windowsPath.map((folder) => `${toolkitPlaceholder}\\${folder}`).join(';');
  const variables = { ...declared, CONDA_PREFIX: toolkitPlaceholder, PATH };
  const exists = (path: string): boolean =>
    path.startsWith(toolkitPlaceholder) &&
    existsSync(path.replace(toolkitPlaceholder, () => prefix).replaceAll('\\', '/'));
  const unread = [];
  for (const script of scripts)
    if (!followBatchFile(await readFile(join(prefix, script), 'utf8'), variables, exists)) unread.push(script);
  return { variables, unread };
}

/** Scripts often leave the prefix unquoted, so they get a name for it that has no spaces. None of our variables reach them. */
async function runAll(
  prefix: string,
  scripts: string[],
  declared: Variables,
  options: PackOptions,
): Promise<Activated> {
  const home = await mkdtemp('/tmp/idlegrid-');
  const alias = join(home, 'conda');
  try {
    await symlink(prefix, alias);
    const env = { ...declared, CONDA_PREFIX: alias, PATH: `${alias}/bin:/usr/bin:/bin`, HOME: home };
    const args = ['--norc', '-c', sourceAll, 'bash', ...scripts.map((script) => join(alias, script))];
    const printed = (await run('/bin/bash', args, { ...options, cwd: home, env }))?.stdout;
    const all = printed
      ? printed.split('\0').flatMap((line) => (line ? [line.split(/=(.*)/s, 2)] : []))
      : Object.entries(env);
    const placed = all.map(([name, value]) => [name, value!.replaceAll(alias, toolkitPlaceholder)]);
    return { variables: Object.fromEntries(placed) as Variables, unread: printed ? [] : scripts };
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
