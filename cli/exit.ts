// How a command ends.
import { constants } from 'node:os';
import { GridError } from '@idlegrid/basics';

export const exitStatus = { failed: 1, usage: 2, rejected: 3 } as const;

export class UsageError extends GridError {}

export class Interrupted extends GridError {
  readonly status: number;

  constructor(signal: NodeJS.Signals) {
    super('The submitter was interrupted.');
    this.status = 128 + constants.signals[signal];
  }
}

/** From now on, Ctrl-C and its kin abort this signal and no longer end the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  // One Ctrl-C can arrive twice: from the terminal, and passed on by the launcher.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => controller.abort(new Interrupted(name)));
  }
  return controller.signal;
}

/** Stops waiting for the promise once the signal is aborted. */
export function until<T>(signal: AbortSignal, promise: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener('abort', () => reject(signal.reason));
    promise.then(resolve, reject);
  });
}
