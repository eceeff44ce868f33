// The channel for status, pause, resume and doctor. The service's pipe has a fixed name that only it can take.
// Any other agent's has a random name, which it keeps in its private folder.
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { GridError } from '@idlegrid/basics';
import type { Desk } from '../platform.ts';
import { agentSid, defaultDataDir } from './folders.ts';
import { deskPipe, isServiceDir, serviceDataDir, serviceName } from './service/names.ts';
import { connectToPipe, listenOnPipe, pipeAccess, randomPipeName } from '@idlegrid/windows/pipes';

/** Any local user may connect, and must not be able to use up the agent's descriptors. */
const maxConnections = 64;
const pipeNameFile = 'desk-pipe';
/** libuv's UV_FS_O_EXLOCK and UV_FS_O_TEMPORARY, for which Node has no names. Both end with the process. */
const unshared = 0x1000_0000;
const deletedOnClose = 0x40;

export const desk: Desk = {
  async listen(dataDir, onConnection) {
    using stack = new DisposableStack();
    stack.adopt(lockFolder(dataDir), closeSync);
    const server = agentSid(dataDir);
    const [name, clients] = isServiceDir(dataDir) ? [deskPipe, 'AU'] : [randomPipeName(), server];
    let connections = 0;
    const listener = listenOnPipe(name, pipeAccess(server, clients), {
      onConnection(connection) {
        if (connections === maxConnections) return void connection.destroy();
        connections++;
        onConnection(connection.on('close', () => connections--));
      },
      // The client has a broken connection to show for it.
      onError() {},
    });
    stack.defer(() => listener.close());
    const flags = constants.O_CREAT | constants.O_TRUNC | constants.O_WRONLY | deletedOnClose;
    writeSync(stack.adopt(openSync(join(dataDir, pipeNameFile), flags), closeSync), name);
    const held = stack.move();
    return { close: () => held.dispose() };
  },

  async connect(dataDir) {
    for (const candidate of dataDir === undefined ? [serviceDataDir(), defaultDataDir()] : [dataDir]) {
      const connection = await reach(candidate);
      if (connection) return connection;
    }
    throw new GridError(
      dataDir === undefined
        ? `No agent is running on this PC. An admin can start it with "sc start ${serviceName}"; ` +
            "if it failed, Event Viewer's Application log says why."
        : `No agent is running on ${dataDir}. Start one with "idlegrid-agent run".`,
    );
  },
};

function lockFolder(dataDir: string): number {
  try {
    return openSync(join(dataDir, 'lock'), constants.O_CREAT | constants.O_WRONLY | unshared);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EBUSY') throw error;
    throw new GridError(
      `Another agent is already running on ${dataDir}. Stop it, or give this one its own --data folder.`,
    );
  }
}

async function reach(dataDir: string): Promise<Duplex | undefined> {
  if (isServiceDir(dataDir)) return connectToPipe(deskPipe);
  const name = await readFile(join(dataDir, pipeNameFile), 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'EPERM') throw new GridError(`The agent on ${dataDir} is another user's. Ask as that user.`);
    if (error.code !== 'ENOENT') throw error;
  });
  return name ? connectToPipe(name) : undefined;
}
