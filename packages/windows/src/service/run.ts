// A service's life, from Windows' order to start until the process ends.
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { inspect } from 'node:util';
import { GridError } from '@idlegrid/basics';
import { joinServiceManager, stopWithinMs } from './dispatcher.ts';
import { reportFailure } from './event-log.ts';
import type { ServiceLog } from './log.ts';

export interface ServiceParts extends ServiceLog {
  name: string;
  /** It should end soon after the signal. If it fails before, Windows starts the service again. */
  work: (signal: AbortSignal) => Promise<void>;
  onArrival?: () => void;
}

export async function runService({ name, work, onArrival, log, flush }: ServiceParts): Promise<never> {
  const service = await joinServiceManager(name, onArrival);
  const { signal } = service;
  const crashed = once(process, 'uncaughtException').then(([error]) => Promise.reject(error));
  // Work that cannot end in time must not hold up a shutdown. Its processes die with this one.
  const overdue = once(signal, 'abort').then(() => delay(stopWithinMs / 2));
  let outcome: 'cleanly' | 'failing' = 'cleanly';
  try {
    await Promise.race([work(signal), crashed, overdue]);
  } catch (error) {
    process.on('uncaughtException', () => {});
    log(error instanceof GridError ? error.message : inspect(error));
    reportFailure(name, error);
    // Windows would take a failure for a reason to start the service again.
    if (!signal.aborted) outcome = 'failing';
  }
  await flush();
  service.stopped(outcome);
  process.exit(outcome === 'cleanly' ? 0 : 1);
}
