// Waits for a process, thread or event on Windows' own thread pool, so that waiting costs libuv no thread.
import { unless, win32 } from './calls.ts';
import { ERROR_IO_PENDING, INFINITE, WT_EXECUTEONLYONCE } from './constants.ts';
import { callbacks } from './functions.ts';
import { register } from './library.ts';
import { pointerFrom, type Handle } from './types.ts';

const waiters = new Map<bigint, () => void>();
let lastId = 0n;
let callback: Handle | undefined;

/** The handle must stay open until this settles. Meanwhile the process stays alive, as it would for a socket. */
export async function signalled(handle: Handle): Promise<void> {
  callback ??= register(callbacks.WAITORTIMERCALLBACK, (id: bigint) => waiters.get(id)?.());
  const id = ++lastId;
  const wait = pointerFrom((out) =>
    win32.RegisterWaitForSingleObject(out, handle, callback!, id, INFINITE, WT_EXECUTEONLYONCE),
  );
  const keepAlive = setInterval(() => {}, 2 ** 30);
  await new Promise<void>((resolve) => waiters.set(id, resolve));
  clearInterval(keepAlive);
  waiters.delete(id);
  // "Pending" only says that the callback has yet to return.
  unless([ERROR_IO_PENDING], () => win32.UnregisterWait(wait));
}
