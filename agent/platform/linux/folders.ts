import { chmod, mkdir, readFile, rm, statfs, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { Platform } from '../platform.ts';
import { readTable } from './proc.ts';

/** The installed service's folders, which installers/linux names too. */
export const serviceDataDir = '/var/lib/idlegrid-agent';
export const serviceSettingsDir = '/etc/idlegrid-agent';
export const serviceRuntimeDir = '/run/idlegrid-agent';

/** NFS, SMB in its three forms, AFS in its two, Ceph and Lustre, as statfs(2) names them. */
const networkFileSystems = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x5346414f, 0x6b414653, 0x00c36400, 0x0bd00bd0];

function usualDataDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'idlegrid-agent');
}

const hostFile = (dataDir: string): string => join(dataDir, 'host');

/** In a home that several PCs mount, the first PC keeps the usual folder, and each other has one named after it. */
export function defaultDataDir(): string {
  const usual = usualDataDir();
  return ['', hostname()].includes(readTable(hostFile(usual))) ? usual : `${usual}-${hostname()}`;
}

/** A folder on a local disk is not claimed, so that a PC which is renamed keeps its identity. */
async function claimIfShared(dataDir: string): Promise<void> {
  if (!networkFileSystems.includes((await statfs(dataDir)).type >>> 0)) return;
  await writeFile(hostFile(dataDir), hostname(), { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  const host = await readFile(hostFile(dataDir), 'utf8');
  if (host === hostname()) return;
  throw new GridError(
    `${dataDir} belongs to the agent on ${host}. Start this one again without --data, to give it its own.`,
  );
}

export async function makePrivateDir(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  await chmod(path, 0o700);
  if (path === usualDataDir()) await claimIfShared(path);
}

/** The service's unit moves the admin's link here before the agent starts. */
export const installedLink: Platform['installedLink'] = async (dataDir) => {
  const path = join(dataDir, 'link');
  if (!existsSync(path)) return undefined;
  // trim() also drops the byte order mark that a Windows editor leaves.
  const link = (await readFile(path, 'utf8')).trim();
  return { link, forget: () => rm(path, { force: true }) };
};
