// Windows ignores a folder's mode, and a new folder inherits access for every local user.
import { execFile } from 'node:child_process';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { GridError, messageOf } from '@idlegrid/basics';

const [systemSid, administratorsSid] = ['S-1-5-18', 'S-1-5-32-544'];

/** Swaps what a folder inherits for full access by this account, the system and the administrators. */
export async function closeWindowsFolder(folder: string): Promise<void> {
  try {
    const sid = /"(S-1-[\d-]+)"\s*$/.exec(await runSystemTool('whoami.exe', ['/user', '/fo', 'csv', '/nh']))?.[1];
    if (!sid) throw new Error('whoami named no account');
    const grants = [sid, systemSid, administratorsSid].map((each) => `*${each}:(OI)(CI)F`);
    await runSystemTool('icacls.exe', [resolve(folder), '/inheritance:r', '/grant:r', ...grants]);
  } catch (error) {
    throw new GridError(
      `Cannot close ${folder} to other users (${messageOf(error).trim()}). Give --data a folder on NTFS that this user owns.`,
    );
  }
}

/** By its full path, because Windows would look in the working directory first. */
async function runSystemTool(name: string, args: string[]): Promise<string> {
  const tool = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);
  return (await promisify(execFile)(tool, args, { windowsHide: true })).stdout;
}
