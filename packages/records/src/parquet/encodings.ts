// A page's bytes as values. The library's decoders do the work, but its page reader is not used, for two reasons. It trusts
// the lengths of runs, so a damaged one exhausts the heap. And it makes an object of about 100 bytes for each string, where
// here strings stay in the page until they are asked for.
import type { Encoding, SchemaElement } from 'hyparquet';
import { alpDecode } from 'hyparquet/src/alp.js';
import { deltaBinaryUnpack } from 'hyparquet/src/delta.js';
import { byteStreamSplit, readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { readPlain } from 'hyparquet/src/plain.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import type { Stored } from './scalars.ts';

/** Plain values may be asked for in any order, and others only from first to last. */
export type Values = (index: number) => Stored;

/** Writers fill up their last run of packed bits. */
const mostPadding = 4096;

export function readerOf(bytes: Buffer): { view: DataView; offset: number } {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
}

/** Unlike subarray, it refuses a part that is not all there. */
export function partOf(bytes: Buffer, start: number, length: number): Buffer {
  if (!(length >= 0 && start + length <= bytes.length)) throw new Error('a page ends too soon');
  return bytes.subarray(start, start + length);
}

/** Levels, booleans and places in a dictionary come as runs of numbers of `width` bits. */
export function runsOf(bytes: Buffer, width: number, count: number): Uint8Array | Uint32Array {
  const numbers = width > 8 ? new Uint32Array(count) : new Uint8Array(count);
  if (width === 0) return numbers;
  for (let seen = 0, reader = readerOf(bytes); seen < count;) {
    const header = readVarInt(reader) >>> 0;
    const [length, isPacked] = [header >>> 1, header % 2 === 1];
    seen += isPacked ? 8 * length : length;
    reader.offset += isPacked ? length * width : Math.ceil(width / 8);
    if (seen > count + mostPadding || width > 32) throw new Error('a run is longer than its page');
  }
  readRleBitPackedHybrid(readerOf(bytes), width, numbers, bytes.length);
  return numbers;
}

/** Runs that have their length before them, and the bytes after them. */
export function splitRuns(bytes: Buffer): [runs: Buffer, rest: Buffer] {
  const runs = partOf(bytes, 4, bytes.readUInt32LE(0));
  return [runs, bytes.subarray(4 + runs.length)];
}

export function valuesOf(bytes: Buffer, encoding: Encoding, element: SchemaElement, count: number): Values {
  const type = element.type!;
  const width = type === 'INT96' ? 12 : type === 'FIXED_LEN_BYTE_ARRAY' ? element.type_length! : undefined;
  if (count === 0) return listed([]);
  if (encoding === 'PLAIN') {
    if (type === 'BYTE_ARRAY') return prefixedStrings(bytes, count);
    if (width !== undefined) return (index) => partOf(bytes, index * width, width);
    if (type === 'BOOLEAN') return (index) => (bytes.readUInt8(index >> 3) & (1 << (index % 8))) !== 0;
    return listed(
      readPlain(readerOf(partOf(bytes, 0, count * (/32|FLOAT/.test(type) ? 4 : 8))), type, count, undefined),
    );
  }
  if (encoding === 'RLE' && type === 'BOOLEAN') {
    const bits = runsOf(splitRuns(bytes)[0], 1, count);
    return (index) => bits[index] === 1;
  }
  if (encoding === 'DELTA_BINARY_PACKED' && (type === 'INT32' || type === 'INT64'))
    return listed(deltasOf(bytes, type === 'INT32' ? new Int32Array(count) : new BigInt64Array(count))[0]);
  if (encoding === 'DELTA_LENGTH_BYTE_ARRAY' && type === 'BYTE_ARRAY') return measuredStrings(bytes, count);
  if (encoding === 'DELTA_BYTE_ARRAY' && type.endsWith('BYTE_ARRAY')) return continuedStrings(bytes, count);
  if (encoding === 'BYTE_STREAM_SPLIT' && width !== undefined) {
    const streams = partOf(bytes, 0, count * width);
    return (index) => Buffer.from(Array.from({ length: width }, (_, stream) => streams[stream * count + index]!));
  }
  if (encoding === 'BYTE_STREAM_SPLIT') return listed(byteStreamSplit(readerOf(bytes), count, type, undefined));
  if (encoding === 'ALP') return listed(alpDecode(readerOf(bytes), count, type));
  throw new Error('a page has an unknown encoding');
}

function listed(values: ArrayLike<unknown>): Values {
  return (index) => values[index] as Stored;
}

function deltasOf<Numbers extends Int32Array | BigInt64Array>(
  bytes: Buffer,
  numbers: Numbers,
): [Numbers, rest: Buffer] {
  const header = readerOf(bytes);
  const [blockSize, miniblocks, count] = [readVarInt(header), readVarInt(header), readVarInt(header)];
  if (!(miniblocks > 0 && miniblocks <= bytes.length && blockSize > 0 && blockSize % miniblocks === 0) && count > 1)
    throw new Error('a page has blocks of no size');
  if (count !== numbers.length) throw new Error('a page has the wrong number of values');
  const reader = readerOf(bytes);
  deltaBinaryUnpack(reader, count, numbers);
  return [numbers, bytes.subarray(reader.offset)];
}

/** Each has its length before it. */
function prefixedStrings(bytes: Buffer, count: number): Values {
  const starts = new Uint32Array(count + 1);
  for (let index = 0, start = 0; index < count; index++) {
    starts[index + 1] = start += 4 + bytes.readUInt32LE(start);
    if (start > bytes.length) throw new Error('a page ends too soon');
  }
  return (index) => bytes.subarray(starts[index]! + 4, starts[index + 1]);
}

/** All their lengths come first. */
function measuredStrings(bytes: Buffer, count: number): (index: number) => Buffer {
  const [lengths, rest] = deltasOf(bytes, new Int32Array(count));
  let end = 0;
  return (index) => partOf(rest, (end += lengths[index]!) - lengths[index]!, lengths[index]!);
}

/** Each starts with a part of the one before. */
function continuedStrings(bytes: Buffer, count: number): Values {
  const [shared, rest] = deltasOf(bytes, new Int32Array(count));
  const endings = measuredStrings(rest, count);
  let last = Buffer.alloc(0);
  return (index) => (last = Buffer.concat([partOf(last, 0, shared[index]!), endings(index)]));
}
