// What a process's exit status means.
import type { Ending } from './platform.ts';

/** A shell's statuses for a command that it cannot run or find. */
const shellStatuses = [126, 127, 9009];
/** Windows' for a denied file, a wrong kind of program, a missing library or function, and a library that fails to load. */
const loaderStatuses = [0xc000_0022, 0xc000_007b, 0xc000_0135, 0xc000_0139, 0xc000_0142];

/** Whether it may mean that the program never began. */
export function isStartFailure(status: Ending['status']): boolean {
  return [...shellStatuses, ...loaderStatuses].includes(status as number);
}

/** Windows' own statuses are known by their hexadecimal form. */
export function formatStatus(status: Ending['status']): string {
  return typeof status === 'number' && status > 0xffff ? `0x${status.toString(16).toUpperCase()}` : String(status);
}
