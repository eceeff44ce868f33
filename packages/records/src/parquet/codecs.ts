import zlib from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import { snappyUncompress } from 'hyparquet/src/snappy.js';
import { decompressLz4, decompressLz4Raw } from 'hyparquet-compressors';

type Unpack = (packed: Buffer, size: number) => Uint8Array;

/** Node's own codecs stop at the size that the page declares. One chunk of that size spares a copy. */
function bounded(
  unpack?: (packed: Buffer, options: { maxOutputLength: number; chunkSize: number }) => Buffer,
): Unpack | undefined {
  return unpack && ((packed, size) => unpack(packed, { maxOutputLength: size, chunkSize: size + 64 }));
}

/** Node has had zstd since 22.15. */
export const codecs: Partial<Record<CompressionCodec, Unpack>> = {
  UNCOMPRESSED: (packed) => packed,
  SNAPPY(packed, size) {
    const page = Buffer.alloc(size);
    snappyUncompress(packed, page);
    return page;
  },
  GZIP: bounded(zlib.gunzipSync),
  BROTLI: bounded(zlib.brotliDecompressSync),
  ZSTD: bounded(zlib.zstdDecompressSync),
  LZ4: decompressLz4,
  LZ4_RAW: decompressLz4Raw,
};

export function unpack(codec: CompressionCodec, packed: Buffer, size: number): Buffer {
  if (size === 0) return Buffer.alloc(0);
  const page = codecs[codec]!(packed, size);
  if (page.length !== size) throw new Error('a page is not of its stated size');
  return Buffer.from(page.buffer, page.byteOffset, size);
}
