// The folders whose files a job may name as its input.
import { realpath, stat } from 'node:fs/promises';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { isConnectionString } from '@idlegrid/basics/urls';
import { type Plan } from '@idlegrid/protocol';

const remedy = 'The admin opens one with "idlegrid serve --open-folder DIR".';

function isInside(folder: string, file: string): boolean {
  const way = relative(folder, file);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** Where a path may lead, by its name alone. A relative one is tried in each folder. */
async function placesOf(path: string, openFolders: string[]): Promise<{ file: string; realFolder: string }[]> {
  const places = [];
  for (const folder of openFolders) {
    const [file, realFolder] = [resolve(folder, path), await realpath(folder).catch(() => folder)];
    if (isInside(folder, file) || isInside(realFolder, file)) places.push({ file, realFolder });
  }
  return places;
}

/** Links are followed first, so that none leads out of an open folder. */
export async function findOpenFile(path: string, openFolders: string[]): Promise<string> {
  for (const { file, realFolder } of await placesOf(path, openFolders)) {
    const real = await realpath(file).catch(() => undefined);
    if (real && isInside(realFolder, real) && (await stat(real)).isFile()) return real;
  }
  throw new GridError(`there is no file ${path} in a folder that is open to the coordinator. ${remedy}`);
}

/** A schedule's files need not exist yet. But a path that can never be read should not wait for the night to fail. */
export async function requireOpenPaths(plan: Plan, openFolders: string[]): Promise<void> {
  if ('jobs' in plan) for (const child of plan.jobs) await requireOpenPaths(child, openFolders);
  if (plan.kind !== 'map' || plan.input.from !== 'server') return;
  // A database's URL may hold a password, so it is refused elsewhere, in words that do not repeat it.
  if (isConnectionString(plan.input.path) || (await placesOf(plan.input.path, openFolders)).length > 0) return;
  throw new GridError(`${plan.input.path} is not in a folder that is open to the coordinator. ${remedy}`);
}
