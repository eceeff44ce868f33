// Which processes have a thread that waits for a core. Windows tells that only in a list of all its threads.
import { isWin32Error, win32 } from './calls.ts';
import { StateReady, StateStandby, STATUS_INFO_LENGTH_MISMATCH, SystemProcessInformation } from './constants.ts';
import { SYSTEM_PROCESS_INFORMATION, SYSTEM_THREAD_INFORMATION } from './structs.ts';

/** Threads start between the call that gives the list's size and the one that fills it. */
const spareBytes = 64 * 1024;
let listBytes = 512 * 1024;

export function hasReadyThread(processIds: number[]): boolean {
  const list = listThreads();
  const [process, thread] = [SYSTEM_PROCESS_INFORMATION, SYSTEM_THREAD_INFORMATION];
  for (let at = 0, step = -1; step !== 0; at += step) {
    step = list.readUInt32LE(at + process.offsetOf('NextEntryOffset'));
    if (!processIds.includes(list.readUInt32LE(at + process.offsetOf('UniqueProcessId')))) continue;
    const count = list.readUInt32LE(at + process.offsetOf('NumberOfThreads'));
    for (let index = 0; index < count; index++) {
      const state = list.readUInt32LE(at + process.size + index * thread.size + thread.offsetOf('ThreadState'));
      if (state === StateReady || state === StateStandby) return true;
    }
  }
  return false;
}

function listThreads(): Buffer {
  const [list, needed] = [Buffer.alloc(listBytes), Buffer.alloc(4)];
  try {
    win32.NtQuerySystemInformation(SystemProcessInformation, list, list.length, needed);
    return list;
  } catch (error) {
    if (!isWin32Error(error, STATUS_INFO_LENGTH_MISMATCH) || needed.readUInt32LE() <= listBytes) throw error;
    listBytes = needed.readUInt32LE() + spareBytes;
    return listThreads();
  }
}
