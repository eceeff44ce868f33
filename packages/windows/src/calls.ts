// Windows' functions as typed ones that throw when they fail.
import { GridError } from '@idlegrid/basics';
import { FORMAT_MESSAGE_FROM_SYSTEM, FORMAT_MESSAGE_IGNORE_INSERTS, INVALID_HANDLE_VALUE } from './constants.ts';
import { functions } from './functions.ts';
import { bind, type NativeFunction, type Signature } from './library.ts';
import type { Handle, NumberType, Pointer } from './types.ts';

type Argument<Name> = Name extends NumberType ? number : Name extends 'LPCWSTR' ? string | null : Pointer;
type Arguments<S> = S extends readonly [string, ...infer P] ? { [I in keyof P]: Argument<P[I]> } : never;
type Result<S extends Signature> = S[0] extends NumberType ? number : S[0] extends 'void' ? void : Handle;
type Library = (typeof functions)[keyof typeof functions];
type NamesOf<L> = L extends unknown ? keyof L : never;
type SignatureOf<Name extends string> = Extract<Library, Record<Name, Signature>>[Name];
type Calls = { [N in NamesOf<Library>]: (...args: Arguments<SignatureOf<N>>) => Result<SignatureOf<N>> };
type SlowCalls = { [N in keyof Calls]: (...args: Parameters<Calls[N]>) => Promise<ReturnType<Calls[N]>> };

export class Win32Error extends GridError {
  override name = 'Win32Error';
  readonly code: number;

  constructor(call: string, code: number) {
    const text = Buffer.alloc(1024);
    const flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS;
    const length = win32.FormatMessageW(flags, null, code, 0, text, text.length / 2, null);
    const meaning = text.toString('utf16le', 0, length * 2).replace(/[.\s]+$/, '');
    super(`${call} failed with error ${code > 0xffff ? `0x${code.toString(16)}` : code}${meaning && ` (${meaning})`}`);
    this.code = code;
  }
}

export function isWin32Error(error: unknown, ...codes: number[]): boolean {
  return error instanceof Win32Error && codes.includes(error.code);
}

/** The call's result, or nothing where it fails in one of the expected ways. */
export function unless<T>(codes: number[], call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (isWin32Error(error, ...codes)) return undefined;
    throw error;
  }
}

const handleTypes = new Set(['HANDLE', 'SC_HANDLE', 'SERVICE_STATUS_HANDLE', 'HWINSTA', 'HDESK', 'HPOWERNOTIFY']);

function failureCode(resultType: string, result: unknown): number | undefined {
  if (resultType === 'BOOL') return result === 0 ? win32.GetLastError() : undefined;
  if (handleTypes.has(resultType)) return !result || result === INVALID_HANDLE_VALUE ? win32.GetLastError() : undefined;
  const status = result as number;
  if (resultType === 'LSTATUS' || resultType === 'ERROR_CODE') return status === 0 ? undefined : status;
  if ((resultType !== 'HRESULT' && resultType !== 'NTSTATUS') || status >= 0) return undefined;
  // An HRESULT of the Win32 facility wraps an ordinary error code.
  return status >>> 16 === 0x8007 ? status & 0xffff : status >>> 0;
}

type Caller = (native: NativeFunction, args: unknown[], checked: (result: unknown) => unknown) => unknown;

/** Each function is looked up at its first call, so one that this Windows lacks fails only what needs it. */
function callsThrough(caller: Caller): unknown {
  const entries = Object.entries(functions).flatMap(([library, signatures]) =>
    Object.entries<Signature>(signatures).map(([name, signature]) => {
      let native: NativeFunction | undefined;
      const checked = (result: unknown): unknown => {
        const code = failureCode(signature[0], result);
        if (code !== undefined) throw new Win32Error(name, code);
        return result;
      };
      return [name, (...args: unknown[]) => caller((native ??= bind(library, name, signature)), args, checked)];
    }),
  );
  return Object.fromEntries(entries);
}

/** For calls that return at once. */
export const win32 = callsThrough((native, args, checked) => checked(native(...args))) as Calls;

/** Calls that may block, made one after another off the main thread. A lane holds one of libuv's four threads at most. */
function lane(): SlowCalls {
  let last: Promise<unknown> = Promise.resolve();
  // Buffers must outlive the call that writes to them.
  const inUse = new Set<unknown[]>();
  return callsThrough((native, args, checked) => {
    const call = last.then(() => {
      const { promise, resolve, reject } = Promise.withResolvers();
      native.async(...args, (error: unknown, result: unknown) => {
        inUse.delete(args);
        if (error) reject(error);
        else resolve(Promise.try(checked, result));
      });
      inUse.add(args);
      return promise;
    });
    last = call.catch(() => {});
    return call;
  }) as SlowCalls;
}

/** An antivirus scan can hold up a new process for seconds, so questions about the PC have a lane of their own. */
export const slowOrders = lane();
export const slowQuestions = lane();
