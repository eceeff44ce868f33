// The folders in which a process tree may write: their files, their rights and their quotas.
import type { Stats } from 'node:fs';
import { lstat, mkdir, opendir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { Confinement, Ending } from '../../platform.ts';
import { FILE_DELETE_CHILD } from '@idlegrid/windows/constants';
import { privateAccess, rights, setAccess } from '@idlegrid/windows/security';
import type { Container } from './container.ts';
import { modify, openForFilling, shareFile } from './sharing.ts';

/** An empty file takes room too, and so the number of files is bounded as well. */
const clusterBytes = 4096;
const deviceName = /^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i;

/** Python gives a folder of mode 0o700, as mkdtemp's is, permissions that shut out the container that made it. */
const pythonPatch = `import os
_mkdir = os.mkdir
os.mkdir = lambda path, mode=0o777, **options: _mkdir(path, **options)
`;

export interface Folders {
  /** For temporary files. */
  scratch: string;
  /** Where the tree starts, inside `scratch`. */
  start: string;
  /** For records' files, if the tree asked for room. */
  disk: string | undefined;
  /** In a container: holds the module that Python loads as it starts. */
  python: string | undefined;
  /** For a container that has no folder of its own: what it gets as LOCALAPPDATA. */
  appData: string | undefined;
}

export interface Quotas {
  /** The quota that the tree has passed, if any. */
  passed: () => Promise<Ending['exceeded']>;
  /** Whether the container's own folder holds no more than it did, so that another tree would lose no room. */
  isContainerClean: () => Promise<boolean>;
}

/** The rights come first, so that whatever is put in a folder inherits them. */
export async function makeFolders(
  home: string,
  { files, fills, diskBytes }: Confinement,
  sids: { agent: string; task: string },
  container: Container | undefined,
): Promise<Folders> {
  const scratch = join(home, 'tmp');
  const start = join(scratch, 'task');
  const disk = diskBytes === undefined ? undefined : join(home, 'disk');
  const access = (mask: number): string => `${privateAccess(sids.agent)}(A;OICI;${rights(mask)};;;${sids.task})`;
  for (const dir of disk ? [scratch, disk] : [scratch]) {
    await mkdir(dir);
    // A record's folder has links to the shared files, which must go with it.
    await setAccess(dir, access(dir === disk ? modify | FILE_DELETE_CHILD : modify));
  }
  if (fills !== undefined) await openForFilling(fills, sids.agent);
  await mkdir(start);
  for (const { name, source } of files) {
    if (name.split('/').some((part) => deviceName.test(part) || /^\.{0,2}$|[\\:]/.test(part))) {
      throw new GridError(`"${name}" cannot name a file on Windows. Rename it.`);
    }
    const place = join(start, name);
    await mkdir(dirname(place), { recursive: true });
    await shareFile(source, place, sids.agent);
  }
  const python = container && join(scratch, 'python');
  if (python) {
    await mkdir(python);
    await writeFile(join(python, 'sitecustomize.py'), pythonPatch);
  }
  const appData = container && !container.folder ? scratch : undefined;
  // Windows points a container's TEMP here, whatever the variable said.
  if (appData) await mkdir(join(appData, 'Packages', container!.name, 'AC', 'Temp'), { recursive: true });
  return { scratch, start, disk, python, appData };
}

/** What is in the folders already does not count, and nor do further links to the task's files. */
export async function watchQuotas(
  { files, scratchBytes, diskBytes = 0, isScratchOnDisk, diskWatch }: Confinement,
  { scratch, disk }: Folders,
  containerFolder: string | undefined,
): Promise<Quotas> {
  const shared = new Set(await Array.fromAsync(files, async ({ source }) => identityOf(await lstat(source))));
  const bytesIn = (dirs: string[], enoughBytes: number): Promise<number> => measure(dirs, enoughBytes, shared);
  const containers = containerFolder ? [containerFolder] : [];
  const containerBytes = await bytesIn(containers, Infinity);
  const givenBytes = containerBytes + (await bytesIn([scratch], Infinity));
  const scratchDirs = [scratch, ...containers];
  const allowedBytes = (): number => diskBytes + (diskWatch?.extraBytes ?? 0);
  const isWithin = async (dirs: string[], bytes: number): Promise<boolean> => (await bytesIn(dirs, bytes)) <= bytes;
  return {
    async passed() {
      if (!isScratchOnDisk && !(await isWithin(scratchDirs, givenBytes + scratchBytes))) return 'scratch';
      if (!disk) return undefined;
      const [dirs, exemptBytes] = isScratchOnDisk ? [[disk, ...scratchDirs], givenBytes] : [[disk], 0];
      const allowedBefore = allowedBytes();
      const bytes = Math.max(0, (await bytesIn(dirs, exemptBytes + allowedBefore)) - exemptBytes);
      diskWatch?.onMeasured(bytes);
      // An input may have come or gone meanwhile.
      return bytes > Math.max(allowedBefore, allowedBytes()) ? 'disk' : undefined;
    },
    isContainerClean: () => isWithin(containers, containerBytes),
  };
}

/** Stops counting once past `enoughBytes`. Follows no link, and files come and go meanwhile. */
async function measure(dirs: string[], enoughBytes: number, shared: Set<string>): Promise<number> {
  const unread = [...dirs];
  let bytes = 0;
  for (let dir; (dir = unread.pop()) !== undefined;) {
    try {
      for await (const { name } of await opendir(dir)) {
        const entry = await lstat(join(dir, name)).catch(() => undefined);
        if (entry?.isDirectory()) unread.push(join(dir, name));
        const isOwn = entry && !shared.has(identityOf(entry));
        bytes += isOwn ? Math.max(clusterBytes, entry.size, entry.blocks * 512) : clusterBytes;
        if (bytes > enoughBytes) return bytes;
      }
    } catch {
      // The folder has gone.
    }
  }
  return bytes;
}

/** The size helps, because a file's number can be too large for JavaScript to hold exactly. */
function identityOf({ ino, size }: Stats): string {
  return `${ino} ${size}`;
}
