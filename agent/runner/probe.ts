import { closeSync, openSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import type { ProbeOrder, Report } from './wire.ts';

const connectMs = 500;

/** Tries what a task must not be able to do. The agent sees for itself whether a write or a connection got out. */
export async function tryToEscape({ read, write, variable, port }: ProbeOrder): Promise<Report> {
  for (const path of write) succeeds(() => writeFileSync(path, ''));
  await new Promise((resolve) => {
    // Windows drops what it forbids, with no error.
    const socket = connect({ host: '127.0.0.1', port, timeout: connectMs });
    for (const event of ['close', 'error', 'timeout']) socket.on(event, resolve);
  });
  return {
    type: 'probed',
    read: read.filter((path) => succeeds(() => closeSync(openSync(path, 'r')))),
    sawVariable: variable in process.env,
  };
}

function succeeds(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}
