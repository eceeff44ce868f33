import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve, sep } from 'node:path';
import { isServiceDir, serviceDataDir, serviceSid } from './service/names.ts';
import { ownUserSid, privateAccess, setAccess } from '@idlegrid/windows/security';

export function defaultDataDir(): string {
  return join(process.env.LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), 'idlegrid-agent');
}

/** The SID under which the agent on this folder holds its rights. */
export function agentSid(dataDir: string): string {
  return isServiceDir(dataDir) ? serviceSid : ownUserSid();
}

export async function makePrivateDir(path: string): Promise<void> {
  await mkdir(path, { recursive: true });
  // The installer has closed the service's folder, and what is in it inherits that.
  if (`${resolve(path)}${sep}`.toLowerCase().startsWith(`${serviceDataDir()}${sep}`.toLowerCase())) return;
  await setAccess(path, privateAccess(ownUserSid()));
}
