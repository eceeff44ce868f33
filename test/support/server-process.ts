import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Database servers refuse to run as root, so root runs them as nobody. */
export const serverUser: { uid?: number; gid?: number } =
  process.getuid?.() === 0
    ? { uid: Number(execFileSync('id', ['-u', 'nobody'])), gid: Number(execFileSync('id', ['-g', 'nobody'])) }
    : {};

/** Its path is short, because a Unix socket goes in it. */
export function serverFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-db-'));
  if (serverUser.uid) chownSync(dir, serverUser.uid, serverUser.gid!);
  return dir;
}

export async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  return port;
}

/** Resolves, once the server has logged `ready`, with the way to end it. It also ends when this process dies. */
export async function startServer(command: string[], dir: string, ready: RegExp) {
  const server = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
    ...serverUser,
    cwd: dir,
    env: { PATH: `${process.env.PATH}:/usr/sbin`, LC_ALL: 'C' },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(server, 'exit');
  await new Promise<void>((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (text) => {
      log = (log + text).slice(-10_000);
      if (ready.test(log)) resolve();
    });
    exited.then(() => reject(new Error(`${command[0]} did not start:\n${log}`)), reject);
  });
  return async (signal: NodeJS.Signals) => {
    server.kill(signal);
    await exited;
  };
}
