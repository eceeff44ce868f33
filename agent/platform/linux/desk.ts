import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, constants, openSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { resolve } from 'node:path';
import { GridError, messageOf } from '@idlegrid/basics';
import type { Desk } from '../platform.ts';
import { defaultDataDir, serviceDataDir, serviceRuntimeDir } from './folders.ts';

/** Any local user may connect, and must not be able to use up the agent's descriptors. */
const maxConnections = 64;
const lockHeldStatus = 75;

export const desk: Desk = {
  async listen(dataDir, onConnection) {
    const lock = lockFolder(dataDir);
    const socket = openSocketPath(dataDir);
    // With the lock held, a socket that is already there is a dead agent's.
    rmSync(socket.path, { force: true });
    const server = createServer(onConnection);
    server.maxConnections = maxConnections;
    await once(server.listen(socket.path), 'listening');
    chmodSync(socket.path, isService(dataDir) ? 0o666 : 0o600);
    return {
      close() {
        if (!server.listening) return;
        server.close();
        socket.release();
        closeSync(lock);
      },
    };
  },

  async connect(dataDir) {
    for (const candidate of dataDir === undefined ? [serviceDataDir, defaultDataDir()] : [dataDir]) {
      try {
        return await reach(candidate);
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        if (code === 'EACCES') throw new GridError(`The agent on ${candidate} is another user's. Ask as that user.`);
        if (code !== 'ENOENT' && code !== 'ECONNREFUSED') throw error;
      }
    }
    throw new GridError(
      dataDir === undefined
        ? 'No agent is running on this PC. See "systemctl status idlegrid-agent", or name its folder with --data.'
        : `No agent is running on ${dataDir}. Start one with "idlegrid-agent run".`,
    );
  },
};

function isService(dataDir: string): boolean {
  return resolve(dataDir) === serviceDataDir;
}

async function reach(dataDir: string): Promise<Socket> {
  const socket = openSocketPath(dataDir);
  try {
    const connection = connect(socket.path);
    await once(connection, 'connect');
    return connection;
  } finally {
    socket.release();
  }
}

/** A socket's path may hold 107 bytes. Through a descriptor of its folder, any path is that short. */
function openSocketPath(dataDir: string): { path: string; release(): void } {
  const folder = openSync(isService(dataDir) ? serviceRuntimeDir : dataDir, constants.O_DIRECTORY);
  return { path: `/proc/self/fd/${folder}/desk.sock`, release: () => closeSync(folder) };
}

/** Node has no flock(2). The lock that flock(1) takes stays with our descriptor, and ends when we do. */
function lockFolder(dataDir: string): number {
  const lock = openSync(resolve(dataDir, 'lock'), 'a', 0o600);
  const { status, stderr, error } = spawnSync('flock', ['--nonblock', `--conflict-exit-code=${lockHeldStatus}`, '3'], {
    stdio: ['ignore', 'ignore', 'pipe', lock],
  });
  if (status === 0) return lock;
  closeSync(lock);
  throw new GridError(
    status === lockHeldStatus
      ? `Another agent is already running on ${dataDir}. Stop it, or give this one its own --data folder.`
      : `Cannot lock ${dataDir}: ${messageOf(error ?? stderr).trim()}. Install util-linux, and use a folder on a local disk.`,
  );
}
