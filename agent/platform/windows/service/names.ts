// What the service, the login helper and the installer must agree on.
import { resolve } from 'node:path';
import { sidOfService } from '@idlegrid/windows/service/settings';
import { installedFile } from './files.ts';

export const serviceName = 'IdlegridAgent';
/** Where the installer notes its folder. */
export const installKey = 'SOFTWARE\\Idlegrid';
export const policyKey = 'SOFTWARE\\Policies\\Idlegrid';

/** Windows lets no ordinary user create a pipe under this prefix, so the names cannot be taken ahead of the service. */
const pipePrefix = '\\\\.\\pipe\\ProtectedPrefix\\LocalService\\Idlegrid';
export const deskPipe = `${pipePrefix}-desk`;
export const helperPipe = `${pipePrefix}-helper`;

/** Other services also run as LocalService, so rights go to this SID and never to the account. */
export const serviceSid = sidOfService(serviceName);

/** Beside the program and not under ProgramData, where any user could create the folder first and own it. */
export function serviceDataDir(): string {
  return installedFile('service-data');
}

export function isServiceDir(path: string): boolean {
  return resolve(path).toLowerCase() === serviceDataDir().toLowerCase();
}
