// Windows' type names, as koffi and TypeScript see them. Any name that is not listed here is a pointer.
import { koffi } from './koffi.ts';

export const numberTypes = {
  BOOL: 'int32',
  BYTE: 'uint8',
  DWORD: 'uint32',
  /** A DWORD that holds a system error code. The name is ours. */
  ERROR_CODE: 'uint32',
  HRESULT: 'int32',
  INT: 'int32',
  LARGE_INTEGER: 'int64',
  LONG: 'int32',
  LSTATUS: 'int32',
  NTSTATUS: 'int32',
  SIZE_T: 'uint64',
  UINT: 'uint32',
  ULONGLONG: 'uint64',
  WORD: 'uint16',
  /** Stands for every enum. */
  int: 'int32',
} as const;

export type Handle = bigint;
export type Pointer = Handle | Buffer | null;
export type NumberType = keyof typeof numberTypes;

export function koffiType(name: string): string {
  if (name === 'void') return name;
  if (name === 'LPCWSTR') return 'str16';
  return name in numberTypes ? numberTypes[name as NumberType] : 'void *';
}

export function wide(text: string): Buffer {
  return Buffer.from(`${text}\0`, 'utf16le');
}

/** Strings one after another, and an empty one to end them. */
export function wideList(texts: string[]): Buffer {
  return wide(`${texts.join('\0')}\0`);
}

export function textAt(pointer: Pointer): string {
  return koffi().decode.string16(pointer);
}

export function dword(value: number): Buffer {
  return Buffer.from(Uint32Array.of(value).buffer);
}

/** The first three groups are little-endian numbers, and the rest are bytes. */
export function guid(text: string): Buffer {
  const groups = text.split('-').map((group) => Buffer.from(group, 'hex'));
  return Buffer.concat(groups.map((group, index) => (index < 3 ? group.reverse() : group)));
}

export function handleList(handles: Handle[]): Buffer {
  return Buffer.from(BigUint64Array.from(handles).buffer);
}

/** What a call leaves in its output parameter. */
export function pointerFrom(call: (out: Buffer) => unknown): Handle {
  const out = Buffer.alloc(8);
  call(out);
  return out.readBigUInt64LE();
}

export function dwordFrom(call: (out: Buffer) => unknown): number {
  const out = Buffer.alloc(4);
  call(out);
  return out.readUInt32LE();
}
