// Lines are packed wherever they cross the network or rest on disk: one byte that names the codec, then the data.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { GridError } from './errors.ts';
import { limits } from './limits.ts';

const PLAIN = 0;
/** The fastest codec that Node 20, the oldest that the SDK runs on, has built in. */
const BROTLI = 1;
const worthCompressingBytes = 2048;
const chunkSize = 256 * 1024;

export function pack(lines: Buffer | string): Buffer {
  if (lines.length < worthCompressingBytes) {
    return typeof lines === 'string' ? Buffer.from(`\0${lines}`) : Buffer.concat([Buffer.of(PLAIN), lines]);
  }
  const params = { [constants.BROTLI_PARAM_QUALITY]: 1 };
  return Buffer.concat([Buffer.of(BROTLI), brotliCompressSync(lines, { params, chunkSize })]);
}

/** Refuses data that is damaged or would grow past the block limit. */
export function unpack(packed: Buffer): Buffer {
  const data = packed.subarray(1);
  if (packed[0] === PLAIN && data.length <= limits.blockBytes) return data;
  const problem = 'Packed lines are damaged or too large.';
  if (packed[0] !== BROTLI) throw new GridError(problem);
  try {
    return brotliDecompressSync(data, { maxOutputLength: limits.blockBytes, chunkSize });
  } catch (cause) {
    throw new GridError(problem, { cause });
  }
}

/** Whether the lines are as short as their packed form. */
export function isPlain(packed: Buffer): boolean {
  return packed[0] === PLAIN;
}
