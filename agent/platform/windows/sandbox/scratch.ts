// The folder in which a process tree starts: its files, its rights and its quota.
import { copyFile, lstat, mkdir, opendir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { Confinement } from '../../platform.ts';
import { privateAccess } from '../folders.ts';
import { DELETE, FILE_GENERIC_EXECUTE, FILE_GENERIC_READ, FILE_GENERIC_WRITE } from '../win32/constants.ts';
import { rights, setAccess } from '../win32/security.ts';

const read = FILE_GENERIC_READ | FILE_GENERIC_EXECUTE;
/** Without the right to delete a folder's children, so a read-only file stays. */
const modify = read | FILE_GENERIC_WRITE | DELETE;
/** An empty file takes room too, and so the number of files is bounded as well. */
const clusterBytes = 4096;
const deviceName = /^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i;

/** The rights come first, so that whatever is put in the folder inherits them. */
export async function makeScratch(
  dir: string,
  startDir: string,
  files: Confinement['files'],
  sids: { agent: string; task: string },
): Promise<void> {
  const access = (mask: number): string => `${privateAccess(sids.agent)}(A;OICI;${rights(mask)};;;${sids.task})`;
  await setAccess(dir, access(modify));
  await mkdir(startDir);
  for (const { name, source } of files) {
    if (name.split('/').some((part) => deviceName.test(part) || /^\.{0,2}$|[\\:]/.test(part))) {
      throw new GridError(`"${name}" cannot name a file on Windows. Rename it.`);
    }
    // A hard link would share its rights with the agent's cache.
    const copy = join(startDir, name);
    await mkdir(dirname(copy), { recursive: true });
    await copyFile(source, copy);
    await setAccess(copy, access(read));
  }
}

/** Stops counting once past `enoughBytes`. Follows no link, and files come and go meanwhile. */
export async function bytesIn(dirs: string[], enoughBytes: number): Promise<number> {
  const unread = [...dirs];
  let bytes = 0;
  for (let dir; (dir = unread.pop()) !== undefined;) {
    try {
      for await (const { name } of await opendir(dir)) {
        const entry = await lstat(join(dir, name)).catch(() => undefined);
        if (entry?.isDirectory()) unread.push(join(dir, name));
        bytes += Math.max(clusterBytes, entry?.size ?? 0, (entry?.blocks ?? 0) * 512);
        if (bytes > enoughBytes) return bytes;
      }
    } catch {
      // The folder has gone.
    }
  }
  return bytes;
}
