// The folders in which a process tree may write: their files, their rights and their quotas.
import { copyFile, lstat, mkdir, opendir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { Confinement, Ending } from '../../platform.ts';
import { privateAccess } from '../folders.ts';
import { DELETE, FILE_GENERIC_EXECUTE, FILE_GENERIC_READ, FILE_GENERIC_WRITE } from '../win32/constants.ts';
import { rights, setAccess } from '../win32/security.ts';

const read = FILE_GENERIC_READ | FILE_GENERIC_EXECUTE;
/** Without the right to delete a folder's children, so a read-only file stays. */
const modify = read | FILE_GENERIC_WRITE | DELETE;
/** An empty file takes room too, and so the number of files is bounded as well. */
const clusterBytes = 4096;
const deviceName = /^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i;

export interface Folders {
  /** For temporary files. */
  scratch: string;
  /** Where the tree starts, inside `scratch`. */
  start: string;
  /** For records' files, if the tree asked for room. */
  disk: string | undefined;
}

/** The rights come first, so that whatever is put in a folder inherits them. */
export async function makeFolders(
  home: string,
  { files, diskBytes }: Confinement,
  sids: { agent: string; task: string },
): Promise<Folders> {
  const scratch = join(home, 'tmp');
  const start = join(scratch, 'task');
  const disk = diskBytes === undefined ? undefined : join(home, 'disk');
  const access = (mask: number): string => `${privateAccess(sids.agent)}(A;OICI;${rights(mask)};;;${sids.task})`;
  for (const dir of disk ? [scratch, disk] : [scratch]) {
    await mkdir(dir);
    await setAccess(dir, access(modify));
  }
  await mkdir(start);
  for (const { name, source } of files) {
    if (name.split('/').some((part) => deviceName.test(part) || /^\.{0,2}$|[\\:]/.test(part))) {
      throw new GridError(`"${name}" cannot name a file on Windows. Rename it.`);
    }
    // A hard link would share its rights with the agent's cache.
    const copy = join(start, name);
    await mkdir(dirname(copy), { recursive: true });
    await copyFile(source, copy);
    await setAccess(copy, access(read));
  }
  return { scratch, start, disk };
}

/** Gives a function that names the quota which the tree has passed, if any. What is there already does not count. */
export async function watchQuotas(
  { scratchBytes, diskBytes = 0 }: Confinement,
  { scratch, disk }: Folders,
  containerFolder: string | undefined,
): Promise<() => Promise<Ending['exceeded']>> {
  const temporary = containerFolder ? [scratch, containerFolder] : [scratch];
  const mostScratchBytes = scratchBytes + (await bytesIn(temporary, Infinity));
  return async () => {
    if ((await bytesIn(temporary, mostScratchBytes)) > mostScratchBytes) return 'scratch';
    return disk && (await bytesIn([disk], diskBytes)) > diskBytes ? 'disk' : undefined;
  };
}

/** Stops counting once past `enoughBytes`. Follows no link, and files come and go meanwhile. */
async function bytesIn(dirs: string[], enoughBytes: number): Promise<number> {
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
