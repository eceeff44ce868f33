// What the service, the login helper and the installer must agree on.
import { createHash } from 'node:crypto';
import { dirname, join, resolve } from 'node:path';

export const serviceName = 'IdlegridAgent';
export const agentFile = 'idlegrid-agent.exe';
/** The same program, marked as one that needs no console. */
export const helperFile = 'idlegrid-helper.exe';
export const policyKey = 'SOFTWARE\\Policies\\Idlegrid';

/** Windows lets no ordinary user create a pipe under this prefix, so the names cannot be taken ahead of the service. */
const pipePrefix = '\\\\.\\pipe\\ProtectedPrefix\\LocalService\\Idlegrid';
export const deskPipe = `${pipePrefix}-desk`;
export const helperPipe = `${pipePrefix}-helper`;

/** Windows derives a service's SID from its name, so it is known before the service exists. */
export function sidOfService(name: string): string {
  const hash = createHash('sha1').update(name.toUpperCase(), 'utf16le').digest();
  return `S-1-5-80-${[0, 4, 8, 12, 16].map((offset) => hash.readUInt32LE(offset)).join('-')}`;
}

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
