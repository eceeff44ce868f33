import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { type ReadOptions } from '@idlegrid/protocol';
import { cannotRead, explainFileError } from '../file-errors.ts';
import { formats } from '../formats.ts';
import { type Records, recordsOf } from './blocks.ts';
import { checkReadOptions } from './options.ts';
import { Source } from './source.ts';

/** Opens a file, or standard input for `-`. */
export async function readFile(path: string, options: ReadOptions = {}): Promise<Records> {
  if (path === '-') return readStream(process.stdin, 'standard input', options);
  const file = await open(path).catch(cannotRead(path));
  return read(new Source(path, file.createReadStream({ highWaterMark: 256 * 1024 }), file), options);
}

/** Takes over a stream of bytes. `name` stands in messages, and its extension tells the format. */
export function readStream(stream: Readable, name: string, options: ReadOptions = {}): Promise<Records> {
  return read(new Source(name, stream), options);
}

async function read(source: Source, options: ReadOptions): Promise<Records> {
  try {
    const format = checkReadOptions(source.name, options);
    const reader = await formats[format].reader();
    const { layout, notes = [], batches } = await reader(source, { ...options, format });
    return { ...recordsOf(layout, await started(batches), () => source.close()), notes };
  } catch (error) {
    source.close();
    throw explainFileError(error, 'read', source.name);
  }
}

/** Reads up to the first record, so that the wrong kind of file is refused before there is a job. */
async function started(batches: AsyncGenerator<string[]>): Promise<AsyncGenerator<string[]>> {
  let first = await batches.next();
  while (!first.done && first.value.length === 0) first = await batches.next();
  return (async function* () {
    if (!first.done) yield first.value;
    yield* batches;
  })();
}
