// Whoever can write to the folder of a service's program can become that service, or its installer.
import { realpathSync } from 'node:fs';
import { HKEY_LOCAL_MACHINE, SE_FILE_OBJECT } from '../constants.ts';
import { readText } from '../registry.ts';
import { accessOf, openForAccess } from '../security.ts';

/** Everyone, and the groups of authenticated, local, interactive and domain users. */
const everyUser = /^(WD|AU|BU|IU|DU|S-1-5-21-[\d-]+-513)$/;
/** The rights to write, add, delete, and change the owner or the permissions, as SDDL names them and as bits. */
const writingNames = ['GA', 'GW', 'FA', 'FW', 'DC', 'LC', 'DT', 'SD', 'WD', 'WO'];
const writingBits = 0x500d_0046;

/** Why the folder is no place for a service's program, if it is not. */
export function whyUnsafe(folder: string): string | undefined {
  if (!isInProgramFiles(folder)) return `${folder} is not under Program Files`;
  using stack = new DisposableStack();
  const sddl = accessOf(openForAccess(stack, folder), SE_FILE_OBJECT);
  return letsUsersWrite(sddl) ? `ordinary users can write to ${folder}` : undefined;
}

/** Links are followed, and case does not matter. */
export function truePath(path: string): string {
  return realpathSync.native(path).toLowerCase();
}

function isInProgramFiles(folder: string): boolean {
  const root = readText(HKEY_LOCAL_MACHINE, 'SOFTWARE\\Microsoft\\Windows\\CurrentVersion', 'ProgramFilesDir');
  return root !== undefined && truePath(folder).startsWith(`${truePath(root)}\\`);
}

export function letsUsersWrite(sddl: string): boolean {
  // An object with no list is open to everyone.
  if (!sddl.includes('D:') || sddl.includes('NO_ACCESS_CONTROL')) return true;
  return [...sddl.matchAll(/\(A;\w*;(\w+);;;([\w-]+)\)/g)].some(([, rights = '', trustee = '']) => {
    if (!everyUser.test(trustee)) return false;
    if (rights.startsWith('0x')) return (Number(rights) & writingBits) !== 0;
    return rights.match(/../g)!.some((name) => writingNames.includes(name));
  });
}
