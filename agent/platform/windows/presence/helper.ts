// The program in each login. A service cannot see input, so this tells it how long there has been none.
import type { Duplex } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '@idlegrid/basics';
import type { PlatformCommand } from '../../platform.ts';
import { helperPipe } from '../service/names.ts';
import { win32 } from '@idlegrid/windows/calls';
import { ERROR_ALREADY_EXISTS } from '@idlegrid/windows/constants';
import { connectToPipe } from '@idlegrid/windows/pipes';
import { formatReport, workingByte } from './helper-line.ts';
import { watchOwnSession } from './senses.ts';

const reconnectMs = 2000;

export const helperCommand: PlatformCommand = {
  name: 'helper',
  description: 'tell the service whether this login is in use (started at each login)',
  async run() {
    // Names under Local are the session's own, and this one lasts as long as the process.
    win32.CreateEventW(null, 0, 0, 'Local\\IdlegridHelper');
    if (win32.GetLastError() === ERROR_ALREADY_EXISTS) return;

    let service: Duplex | undefined;
    const complain = (error: unknown): void => console.error(messageOf(error));
    const senses = watchOwnSession((report) => service?.write(formatReport(report)), complain);
    for (; ; await delay(reconnectMs)) {
      const connection = await connectToPipe(helperPipe).catch(complain);
      if (!connection) continue;
      service = connection.setEncoding('latin1');
      connection.on('data', (bytes: string) => senses.setWorking(bytes.endsWith(workingByte.yes)));
      await new Promise((resolve) => connection.on('error', complain).on('close', resolve));
      service = undefined;
      senses.setWorking(false);
    }
  },
};
