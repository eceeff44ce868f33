import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { inspect } from 'node:util';
import { GridError } from '@idlegrid/basics';
import type { PlatformCommand } from '../../platform.ts';
import { joinServiceManager, stopWithinMs } from './dispatcher.ts';
import { reportFailure } from './event-log.ts';
import { openLog } from './log.ts';
import { serviceDataDir } from './names.ts';

export const serviceCommand: PlatformCommand = {
  name: 'service',
  description: 'run as the Windows service (started by Windows)',
  async run(_args, runAgent) {
    const service = await joinServiceManager();
    const { signal } = service;
    const dataDir = serviceDataDir();
    const { log, flush } = openLog(dataDir);
    const crashed = once(process, 'uncaughtException').then(([error]) => Promise.reject(error));
    // An agent that cannot hand its work back in time must not hold up a shutdown. Its runners die with it.
    const overdue = once(signal, 'abort').then(() => delay(stopWithinMs / 2));
    let outcome: 'cleanly' | 'failing' = 'cleanly';
    try {
      await Promise.race([runAgent({ dataDir, signal, log }), crashed, overdue]);
    } catch (error) {
      process.on('uncaughtException', () => {});
      log(error instanceof GridError ? error.message : inspect(error));
      reportFailure(error);
      // Windows would take a failure for a reason to start the service again.
      if (!signal.aborted) outcome = 'failing';
    }
    await flush();
    service.stopped(outcome);
    process.exit(outcome === 'cleanly' ? 0 : 1);
  },
};
