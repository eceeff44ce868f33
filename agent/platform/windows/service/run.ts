import { openLog } from '@idlegrid/windows/service/log';
import { runService } from '@idlegrid/windows/service/run';
import type { PlatformCommand } from '../../platform.ts';
import { arrivals } from '../presence/arrivals.ts';
import { serviceDataDir, serviceName } from './names.ts';

export const serviceCommand: PlatformCommand = {
  name: 'service',
  description: 'run as the Windows service (started by Windows)',
  run(_args, runAgent) {
    const dataDir = serviceDataDir();
    const { log, flush } = openLog(dataDir, 'agent');
    return runService({
      name: serviceName,
      work: (signal) => runAgent({ dataDir, signal, log }),
      onArrival: () => arrivals.emit('arrival'),
      log,
      flush,
    });
  },
};
