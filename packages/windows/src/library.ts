// The one door to Windows' libraries, and so the one thing that tests on other systems replace.
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { LibraryHandle } from 'koffi';
import { koffi } from './koffi.ts';
import { koffiType, type Handle } from './types.ts';

export type Signature = readonly [result: string, ...parameters: string[]];

export interface NativeFunction {
  (...args: unknown[]): unknown;
  /** Runs on a thread of libuv's pool. The last argument is the callback, in which GetLastError is still right. */
  async(...args: unknown[]): void;
}

const libraries = new Map<string, LibraryHandle>();

export function systemFile(name: string): string {
  return join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);
}

/** By its full path, so that a file of the same name in the current folder is never loaded. */
function library(name: string): LibraryHandle {
  return libraries.getOrInsertComputed(name, () => koffi().load(systemFile(`${name}.dll`)));
}

export function bind(libraryName: string, name: string, [result, ...parameters]: Signature): NativeFunction {
  // Under Wine, a call into ntdll with few arguments never returns. On x64, Windows passes over spare ones.
  const spares = Array<null>(libraryName === 'ntdll' ? 8 : 0).fill(null);
  const types = [...parameters, ...spares.map(() => 'PVOID')].map(koffiType);
  const native: NativeFunction = library(libraryName).func(name, koffiType(result), types);
  if (spares.length === 0) return native;
  return Object.assign((...args: unknown[]) => native(...args, ...spares), {
    async: (...args: unknown[]) => native.async(...args.slice(0, -1), ...spares, args.at(-1)),
  });
}

export function addressOf(libraryName: string, name: string): Handle {
  return library(libraryName).symbol(name);
}

/** A pointer that any thread may call, for as long as the process lives. The call waits for the event loop. */
export function register([result, ...parameters]: Signature, callback: (...args: never[]) => unknown): Handle {
  return koffi().register(callback, koffi().pointer(koffi().proto(koffiType(result), parameters.map(koffiType))));
}

let openDescriptor: ((handle: Handle) => number) | undefined;

/** Hands an overlapped pipe to libuv, which then owns the handle. Only Node's own C runtime can give it a descriptor. */
export function streamOf(pipe: Handle, directions: { readable: boolean; writable: boolean }): Duplex {
  openDescriptor ??= koffi().load(null).func('uv_open_osfhandle', 'int', ['void *']);
  return new Socket({ fd: openDescriptor(pipe), ...directions });
}
