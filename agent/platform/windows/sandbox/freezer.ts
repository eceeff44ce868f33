// Freezes a tree by suspending each process of its job. Windows has no documented call for a job or a whole process.
import { unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { dwordFrom, type Handle } from '@idlegrid/windows/types';
import type { Job } from './job.ts';

/** A tree that starts processes faster than they can be suspended is left to the check of its core time. */
const mostPasses = 4;

export class Freezer {
  readonly #job: Job;
  /** Suspensions add up, so each process gets one. While its handle is open, its id cannot become a stranger's. */
  readonly #suspended = new Map<number, Handle>();

  constructor(job: Job) {
    this.#job = job;
  }

  /** Throws where a process that lives on cannot be suspended. */
  freeze(): void {
    for (let pass = 0, known = -1; pass < mostPasses && known < this.#suspended.size; pass++) {
      known = this.#suspended.size;
      for (const id of this.#job.processIds()) if (!this.#suspended.has(id)) this.#suspend(id);
    }
  }

  thaw(): void {
    for (const process of this.#suspended.values())
      unless([c.STATUS_PROCESS_IS_TERMINATING], () => win32.NtResumeProcess(process));
    this.close();
  }

  /** Forgets the processes, and leaves them as they are. */
  close(): void {
    for (const process of this.#suspended.values()) win32.CloseHandle(process);
    this.#suspended.clear();
  }

  #suspend(id: number): void {
    // IsProcessInJob takes the limited right too, but not under Wine.
    const access = c.PROCESS_SUSPEND_RESUME | c.PROCESS_QUERY_INFORMATION;
    // One that has ended cannot be opened, and its id may be a stranger's by now.
    const process = unless([c.ERROR_INVALID_PARAMETER], () => win32.OpenProcess(access, 0, id));
    if (!process) return;
    using unused = new DisposableStack();
    unused.adopt(process, win32.CloseHandle);
    if (!dwordFrom((out) => win32.IsProcessInJob(process, this.#job.handle, out))) return;
    unless([c.STATUS_PROCESS_IS_TERMINATING], () => win32.NtSuspendProcess(process));
    this.#suspended.set(id, process);
    unused.move();
  }
}
