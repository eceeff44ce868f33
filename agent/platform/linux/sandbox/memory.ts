// A tree's memory, without pages that files back, such as Node's own program. The kernel can drop those at will.
import { numberIn, type ProcessStat, readTable } from '../proc.ts';

/** Cheap, but counts a page again for each process that shares it, as a child does just after fork(2). */
export function memoryAtMostBytes(processes: ProcessStat[]): number {
  return sumKb(processes, 'status', ['RssAnon', 'RssShmem', 'VmSwap']) * 1024;
}

/** Exact, but the kernel walks every page to tell. */
export function exactMemoryBytes(processes: ProcessStat[]): number {
  // The kernel withholds the exact figure of a process that runs a program which it may not read.
  const exact = (process: ProcessStat): number =>
    sumKb([process], 'smaps_rollup', ['Pss_Anon', 'Pss_Shmem', 'SwapPss']) * 1024 || memoryAtMostBytes([process]);
  return processes.reduce((sum, process) => sum + exact(process), 0);
}

function sumKb(processes: ProcessStat[], file: string, names: string[]): number {
  return processes
    .map(({ pid }) => readTable(`/proc/${pid}/${file}`))
    .flatMap((table) => names.map((name) => numberIn(table, name)))
    .reduce((sum, kb) => sum + kb, 0);
}
