import { formatSize } from '@idlegrid/basics';
import type { TaskError, Work } from '@idlegrid/protocol';
import type { Ending } from '../platform/platform.ts';
import { formatStatus } from '../platform/status.ts';
import { cut } from '../runner/results.ts';
import { describeFullDisk, hasRecordFolders } from './disk-use.ts';

/** Scratch space may be held in memory, so it is a part of the memory limit. */
export function scratchBytesOf(work: Work): number {
  return Math.floor(work.memoryBytes / 2);
}

/** Why a process tree ended by itself, in the author's terms. `lastWords` is the end of its standard error. */
export function describeEnding(
  subject: string,
  { status, exceeded }: Ending,
  work: Work,
  lastWords: string,
): TaskError {
  if (exceeded === 'memory' || /^FATAL ERROR: .*out of memory$/m.test(lastWords)) {
    const message = `${subject} ran out of memory: it may use ${formatSize(work.memoryBytes)}. Raise --memory if it needs more.`;
    return { name: 'OutOfMemory', message };
  }
  // Linux refuses the write, and a quick program ends before the agent has seen why.
  if (
    exceeded === 'scratch' ||
    (work.diskBytes === null && /No space left on device/.test(lastWords) && !hasRecordFolders(work))
  ) {
    const message = `${subject} filled its ${formatSize(scratchBytesOf(work))} of scratch space, which is half of --memory. If it needs more, give --disk.`;
    return { name: 'ScratchFull', message };
  }
  if (exceeded === 'disk') return { name: 'DiskFull', message: describeFullDisk(subject, work) };
  if (exceeded === 'processes') return { name: 'Crash', message: `${subject} started too many processes or threads.` };
  const how = typeof status === 'number' ? `exited with status ${formatStatus(status)}` : `was ended by ${status}`;
  const words = lastWords.trim().slice(-1000);
  return { name: 'Crash', message: cut(`${subject} ${how}${words ? `: ${words}` : '.'}`) };
}
