import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { GridError } from '@idlegrid/basics';
import { explainFileError } from '../file-errors.ts';

const saveAsCsv = 'Save the sheet as "CSV UTF-8", and give that file.';
const signatures: [start: string, refusal: string][] = [
  ['504b0304', `is a workbook or a zip archive. ${saveAsCsv} Unpack an archive first.`],
  ['d0cf11e0', `is an Excel workbook. ${saveAsCsv}`],
  ['28b52ffd', 'is packed with zstd. Unpack it first, or pack it with gzip.'],
  ['fd377a58', 'is packed with xz. Unpack it first, or pack it with gzip.'],
];
const signatureBytes = 4;

/** A stream's bytes, unpacked if they are gzip's. */
export async function* plainBytes(stream: Readable, name: string): AsyncGenerator<Buffer> {
  try {
    let [start, bytes] = await peek(stream);
    if (start.startsWith('1f8b')) [start, bytes] = await peek(pipeline(bytes, createGunzip(), () => {}));
    const refusal = signatures.find(([signature]) => signature === start)?.[1];
    if (refusal) throw new GridError(`${name} ${refusal}`);
    yield* bytes;
  } catch (error) {
    throw explainFileError(error, 'read', name);
  }
}

async function peek(stream: Readable): Promise<[startInHex: string, whole: AsyncIterable<Buffer>]> {
  const chunks = stream[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < signatureBytes) {
    const chunk = await chunks.next();
    if (chunk.done) break;
    head = Buffer.concat([head, chunk.value]);
  }
  async function* whole(): AsyncGenerator<Buffer> {
    yield head;
    yield* chunks;
  }
  return [head.toString('hex', 0, signatureBytes), whole()];
}
