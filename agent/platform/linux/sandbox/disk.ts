// A tree's folders on the disk. Linux gives quotas only to root, so the agent measures them.
// Other programs do the walking and removing, which would otherwise hold up the agent while it must yield.
import { execFile } from 'node:child_process';
import { readlinkSync, statfsSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { listEntries, type ProcessStat } from '../proc.ts';

/** What another program frees can hide what the tree takes, so a folder is measured this often in any case. */
const measureEveryMs = 5000;
/** Measuring takes at most a tenth of the time. */
const restPerMeasuringMs = 9;
const blockBytes = 512;

/** The room that `diskBytes` asks for. Programs' temporary files grow with their input, so they share it. */
export interface Disk {
  filesDir: string;
  temporaryDir: string;
  isFull: Quota;
}

/** Never blocks: it answers from the last measurement, and begins the next when that is due. */
export type Quota = (family: ProcessStat[]) => boolean;

export async function makeDisk(treeDir: string, quotaBytes: number): Promise<Disk> {
  const dir = join(treeDir, 'disk');
  const [filesDir, temporaryDir] = [join(dir, 'files'), join(dir, 'tmp')];
  await Promise.all([filesDir, temporaryDir].map((path) => mkdir(path, { recursive: true })));
  return { filesDir, temporaryDir, isFull: watchQuota(dir, quotaBytes) };
}

/** A folder is walked only when its file system has lost enough free space that it could be over its quota. */
export function watchQuota(dir: string, quotaBytes: number): Quota {
  let isFull = false;
  let roomBytes = quotaBytes;
  let lastFreeBytes = freeBytesAt(dir);
  let notBeforeMs = 0;
  let dueMs = performance.now() + measureEveryMs;

  async function measure(family: ProcessStat[]): Promise<void> {
    const startMs = performance.now();
    notBeforeMs = Infinity;
    roomBytes = quotaBytes;
    const usedBytes = namelessBytes(family, dir) + (await namedBytes(dir));
    isFull = usedBytes > quotaBytes;
    roomBytes -= usedBytes;
    const endMs = performance.now();
    notBeforeMs = endMs + Math.min(measureEveryMs, (endMs - startMs) * restPerMeasuringMs);
    dueMs = endMs + measureEveryMs;
  }

  return (family) => {
    const freeBytes = freeBytesAt(dir);
    roomBytes -= Math.max(0, lastFreeBytes - freeBytes);
    lastFreeBytes = freeBytes;
    const nowMs = performance.now();
    if (nowMs >= notBeforeMs && (roomBytes < 0 || nowMs >= dueMs)) void measure(family);
    return isFull;
  };
}

/** This also frees the memory that caches its files, and drops what has yet to be written. */
export async function removeFolder(dir: string): Promise<void> {
  const { complaint } = await runOn(dir, `rm -rf "$1" 2>/dev/null || { ${unlock}; rm -rf "$1"; }`);
  if (complaint) throw new Error(complaint);
}

/** A task can make a folder that not even its owner may enter. */
const unlock = 'chmod -R u+rwX "$1" 2>/dev/null';

/** du follows no link, and counts a file with several names once. Files may come and go while it counts. */
async function namedBytes(dir: string): Promise<number> {
  const first = await runOn(dir, 'du -skx "$1"');
  const isLocked = first.complaint.includes('Permission denied');
  const { output } = isLocked ? await runOn(dir, `${unlock}; du -skx "$1"`) : first;
  return (Number.parseInt(output) || 0) * 1024;
}

/** A file that is deleted while it is open, as tmpfile(3) does it, keeps its room. */
function namelessBytes(family: ProcessStat[], dir: string): number {
  const sizes = new Map<number, number>();
  for (const { pid } of family) {
    for (const fd of listEntries(`/proc/${pid}/fd`)) {
      try {
        const path = readlinkSync(`/proc/${pid}/fd/${fd}`);
        // At the basic level, the scratch folder and the disk lie side by side, each with its own quota.
        const isNextDoor = path.startsWith(`${dirname(dir)}/`) && !path.startsWith(`${dir}/`);
        if (isNextDoor || !path.endsWith(' (deleted)')) continue;
        const { dev, ino, nlink, blocks } = statSync(`/proc/${pid}/fd/${fd}`);
        if (nlink === 0 && dev === statSync(dir).dev) sizes.set(ino, blocks * blockBytes);
      } catch {
        // It has just been closed.
      }
    }
  }
  return sizes.values().reduce((sum, bytes) => sum + bytes, 0);
}

function freeBytesAt(dir: string): number {
  try {
    const { bfree, bsize } = statfsSync(dir);
    return bfree * bsize;
  } catch {
    return 0; // A task at the basic level can remove its own folder.
  }
}

function runOn(dir: string, script: string): Promise<{ output: string; complaint: string }> {
  const options = { cwd: '/', env: { PATH: '/usr/bin:/bin' }, maxBuffer: Infinity };
  return new Promise((resolve) => {
    execFile('/bin/sh', ['-c', script, 'sh', dir], options, (error, output) =>
      resolve({ output, complaint: error?.message ?? '' }),
    );
  });
}
