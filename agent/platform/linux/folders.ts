import { chmod, mkdir, readFile, rm } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Platform } from '../platform.ts';

/** The installed service's folders, which installers/linux names too. */
export const serviceDataDir = '/var/lib/idlegrid-agent';
export const serviceSettingsDir = '/etc/idlegrid-agent';
export const serviceRuntimeDir = '/run/idlegrid-agent';

export function defaultDataDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'idlegrid-agent');
}

export async function makePrivateDir(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  await chmod(path, 0o700);
}

/** The service's unit moves the admin's link here before the agent starts. */
export const installedLink: Platform['installedLink'] = async (dataDir) => {
  const path = join(dataDir, 'link');
  if (!existsSync(path)) return undefined;
  // trim() also drops the byte order mark that a Windows editor leaves.
  const link = (await readFile(path, 'utf8')).trim();
  return { link, forget: () => rm(path, { force: true }) };
};
