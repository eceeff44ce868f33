// Named pipes. Node's own cannot be given an ACL, accept other PCs, and do not tell who is at the other end.
import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { isWin32Error, unless, win32 } from './calls.ts';
import * as c from './constants.ts';
import { streamOf } from './library.ts';
import { attributesOf, rights } from './security.ts';
import { signalled } from './signalled.ts';
import { OVERLAPPED, SECURITY_ATTRIBUTES } from './structs.ts';
import { dwordFrom, type Handle } from './types.ts';

const bufferBytes = 64 * 1024;
const busyRetryMs = 20;
const busyRetries = 250;
const both = { readable: true, writable: true };

/** Generic write access would include the right to add an instance of the pipe, and so to pose as its server. */
const clientRights = c.FILE_GENERIC_READ | c.FILE_WRITE_DATA | c.FILE_WRITE_ATTRIBUTES;

/** Only `server` and admins may serve the pipe. Owning it gives no rights, since services share an account. */
export function pipeAccess(server: string, clients: string): string {
  return `D:P(A;;FA;;;${server})(A;;FA;;;BA)(A;;${rights(clientRights)};;;${clients})(A;;RC;;;OW)`;
}

export function randomPipeName(): string {
  return `\\\\.\\pipe\\idlegrid-${randomUUID()}`;
}

function createInstance(name: string, flags: number, instances: number, attributes: Buffer | null): Handle {
  const openMode = c.PIPE_ACCESS_DUPLEX | c.FILE_FLAG_OVERLAPPED | flags;
  const pipeMode = c.PIPE_REJECT_REMOTE_CLIENTS;
  return win32.CreateNamedPipeW(name, openMode, pipeMode, instances, bufferBytes, bufferBytes, 0, attributes);
}

/** Settles once a client has come, which may have gone again, or the instance has been closed. */
async function awaitClient(instance: Handle): Promise<void> {
  using stack = new DisposableStack();
  const event = stack.adopt(win32.CreateEventW(null, 1, 0, null), win32.CloseHandle);
  // Windows writes to this until the event is set.
  const overlapped = stack.adopt(OVERLAPPED.encode({ hEvent: event }), () => {});
  try {
    unless([c.ERROR_PIPE_CONNECTED, c.ERROR_NO_DATA], () => win32.ConnectNamedPipe(instance, overlapped));
  } catch (error) {
    if (!isWin32Error(error, c.ERROR_IO_PENDING)) throw error;
    await signalled(event);
  }
}

export interface PipeEvents {
  /** The client's session comes from Windows, so the client cannot choose it. */
  onConnection(connection: Duplex, sessionId: number): void;
  onError(error: unknown): void;
}

/** Throws ERROR_ACCESS_DENIED where the name is taken. */
export function listenOnPipe(name: string, sddl: string, events: PipeEvents): { close(): void } {
  const create = (flags: number): Handle => {
    using stack = new DisposableStack();
    return createInstance(name, flags, c.PIPE_UNLIMITED_INSTANCES, attributesOf(stack, sddl));
  };
  let waiting: Handle | undefined = create(c.FILE_FLAG_FIRST_PIPE_INSTANCE);

  const accept = async (instance: Handle): Promise<void> => {
    await awaitClient(instance);
    if (!waiting) return;
    // The next instance comes first, so that the name is never free for another program to take.
    waiting = create(0);
    using stack = new DisposableStack();
    stack.adopt(instance, win32.CloseHandle);
    const sessionId = dwordFrom((out) => win32.GetNamedPipeClientSessionId(instance, out));
    const connection = streamOf(instance, both);
    stack.move();
    events.onConnection(connection, sessionId);
  };
  void (async () => {
    while (waiting) {
      await accept(waiting).catch((error: unknown) => {
        events.onError(error);
        return delay(1000);
      });
      // Clients that are always there first must not keep the event loop from its other work.
      await new Promise(setImmediate);
    }
  })();

  return {
    close() {
      if (waiting) win32.CloseHandle(waiting);
      waiting = undefined;
    },
  };
}

/** Gives nothing where nobody listens. The server cannot act in the client's name. */
export async function connectToPipe(name: string): Promise<Duplex | undefined> {
  const flags = c.FILE_FLAG_OVERLAPPED | c.SECURITY_SQOS_PRESENT | c.SECURITY_ANONYMOUS;
  for (let tries = 1; ; tries++) {
    try {
      return streamOf(win32.CreateFileW(name, clientRights, 0, null, c.OPEN_EXISTING, flags, null), both);
    } catch (error) {
      if (isWin32Error(error, c.ERROR_FILE_NOT_FOUND, c.ERROR_PATH_NOT_FOUND)) return undefined;
      if (!isWin32Error(error, c.ERROR_PIPE_BUSY) || tries === busyRetries) throw error;
      await delay(busyRetryMs);
    }
  }
}

/** One of a child's three standard streams. Its end is blocking and inheritable, and closes with the stack. */
export function pipeToChild(stack: DisposableStack, child: 'reads' | 'writes'): { ours: Duplex; theirs: Handle } {
  const name = randomPipeName();
  using unfinished = new DisposableStack();
  const instance = unfinished.adopt(createInstance(name, c.FILE_FLAG_FIRST_PIPE_INSTANCE, 1, null), win32.CloseHandle);
  // A Node child asks for and sets the pipe's mode, which takes the rights to its attributes.
  const access =
    child === 'reads' ? c.FILE_GENERIC_READ | c.FILE_WRITE_ATTRIBUTES : c.FILE_GENERIC_WRITE | c.FILE_READ_ATTRIBUTES;
  const inheritable = SECURITY_ATTRIBUTES.encode({ nLength: SECURITY_ATTRIBUTES.size, bInheritHandle: 1 });
  const theirs = stack.adopt(
    win32.CreateFileW(name, access, 0, inheritable, c.OPEN_EXISTING, 0, null),
    win32.CloseHandle,
  );
  const ours = streamOf(instance, { readable: child === 'writes', writable: child === 'reads' });
  unfinished.move();
  return { ours, theirs };
}
