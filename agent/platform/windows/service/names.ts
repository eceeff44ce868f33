// What the service, the login helper and the installer must agree on.
import { dirname, join, resolve } from 'node:path';
import { sidOfService } from '@idlegrid/windows/service/settings';

export const serviceName = 'IdlegridAgent';
export const agentFile = 'idlegrid-agent.exe';
/** The same program, marked as one that needs no console. */
export const helperFile = 'idlegrid-helper.exe';
/** Where the installer notes its folder. */
export const installKey = 'SOFTWARE\\Idlegrid';
export const policyKey = 'SOFTWARE\\Policies\\Idlegrid';

/** Windows lets no ordinary user create a pipe under this prefix, so the names cannot be taken ahead of the service. */
const pipePrefix = '\\\\.\\pipe\\ProtectedPrefix\\LocalService\\Idlegrid';
export const deskPipe = `${pipePrefix}-desk`;
export const helperPipe = `${pipePrefix}-helper`;

/** Other services also run as LocalService, so rights go to this SID and never to the account. */
export const serviceSid = sidOfService(serviceName);

export function installedFile(name: string): string {
  return join(dirname(process.execPath), name);
}

/** Beside the program and not under ProgramData, where any user could create the folder first and own it. */
export function serviceDataDir(): string {
  return installedFile('service-data');
}

export function isServiceDir(path: string): boolean {
  return resolve(path).toLowerCase() === serviceDataDir().toLowerCase();
}
