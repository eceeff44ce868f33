// Reads the registry. A key or value that is not there reads as nothing.
import { unless, win32 } from './calls.ts';
import * as c from './constants.ts';
import { dword, pointerFrom, textAt, type Handle } from './types.ts';

const longestValueBytes = 16 * 1024;
const longestKeyName = 255;

export function openKey(stack: DisposableStack, root: Handle, path: string): Handle | undefined {
  return unless([c.ERROR_FILE_NOT_FOUND], () => {
    const key = pointerFrom((out) => win32.RegOpenKeyExW(root, path, 0, c.KEY_READ, out));
    return stack.adopt(key, win32.RegCloseKey);
  });
}

export function subkeysOf(root: Handle, path: string): string[] {
  using stack = new DisposableStack();
  const key = openKey(stack, root, path);
  if (!key) return [];
  const names: string[] = [];
  const name = Buffer.alloc((longestKeyName + 1) * 2);
  unless([c.ERROR_NO_MORE_ITEMS], () => {
    for (;;) {
      win32.RegEnumKeyExW(key, names.length, name, dword(name.length / 2), null, null, null, null);
      names.push(textAt(name));
    }
  });
  return names;
}

function readValue(root: Handle, path: string, name: string, type: number, bytes: number): Buffer | undefined {
  return unless([c.ERROR_FILE_NOT_FOUND], () => {
    const value = Buffer.alloc(bytes);
    win32.RegGetValueW(root, path, name, type, null, value, dword(bytes));
    return value;
  });
}

export function readText(root: Handle, path: string, name: string): string | undefined {
  const value = readValue(root, path, name, c.RRF_RT_REG_SZ, longestValueBytes);
  return value && textAt(value);
}

export function readQword(root: Handle, path: string, name: string): bigint | undefined {
  return readValue(root, path, name, c.RRF_RT_REG_QWORD, 8)?.readBigUInt64LE();
}
