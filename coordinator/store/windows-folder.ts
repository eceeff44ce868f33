// Windows ignores a folder's mode, and a new folder inherits access for every local user.
import { resolve } from 'node:path';
import { GridError, messageOf } from '@idlegrid/basics';
import { ownUserSid, privateAccess, setAccess } from '@idlegrid/windows/security';

/** Leaves a folder open to this account, the system and the administrators alone. */
export async function closeWindowsFolder(folder: string): Promise<void> {
  try {
    await setAccess(resolve(folder), privateAccess(ownUserSid()));
  } catch (error) {
    throw new GridError(
      `Cannot close ${folder} to other users (${messageOf(error)}). Give --data a folder on NTFS that this user owns.`,
    );
  }
}
