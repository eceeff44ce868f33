import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { formatCount, GridError } from '@idlegrid/basics';
import { type ReadOptions } from '@idlegrid/protocol';
import { explainFileError } from '../file-errors.ts';
import { commonDelimiters } from '../formats.ts';
import { oversizeLine, recordLine, type Records, recordsOf } from './blocks.ts';
import { plainBytes } from './bytes.ts';
import { jsonBatches } from './json-lines.ts';
import { type Line, readLines } from './lines.ts';
import { checkReadOptions } from './options.ts';
import { openTable } from './table.ts';

/** Well above the million rows of a sheet that is saved with all its empty ones. */
const mostBlankLines = 4_000_000;

/** Opens a file, or standard input for `-`. */
export async function readFile(path: string, options: ReadOptions = {}): Promise<Records> {
  if (path === '-') return readStream(process.stdin, 'standard input', options);
  const file = await open(path).catch((error: unknown) => {
    throw explainFileError(error, 'read', path);
  });
  return readStream(file.createReadStream({ highWaterMark: 256 * 1024 }), path, options);
}

/** Takes over a stream of bytes. `name` stands in messages, and its extension tells the format. */
export async function readStream(stream: Readable, name: string, options: ReadOptions = {}): Promise<Records> {
  const release = (): void => void stream.destroy();
  try {
    const format = checkReadOptions(name, options);
    const lines = skip(readLines(plainBytes(stream, name), name, options.encoding), options.skipRows ?? 0);
    if (format === 'text') return recordsOf({ format: 'text' }, await started(textBatches(lines)), release);
    const bounded = limitBlankLines(lines, name, options.delimiter);
    if (format === 'jsonl') return recordsOf({ format: 'json' }, await started(jsonBatches(bounded, name)), release);
    const { layout, notes, batches } = await openTable(bounded, name, { ...options, format });
    return { ...recordsOf(layout, await started(batches), release), notes };
  } catch (error) {
    release();
    throw error;
  }
}

async function* skip(lines: AsyncIterable<Line[]>, count: number): AsyncGenerator<Line[]> {
  for await (const batch of lines) yield count === 0 ? batch : batch.filter((line) => line.number > count);
}

/** Blank lines give no records, so nothing shows progress while they are read. A small gzip can hold billions. */
async function* limitBlankLines(lines: AsyncIterable<Line[]>, name: string, delimiter = ','): AsyncGenerator<Line[]> {
  const separators = new Set([...commonDelimiters, delimiter, ' ']);
  const isFilled = ({ text }: Line): boolean => {
    for (const character of text.trim()) if (!separators.has(character)) return true;
    return false;
  };
  let blankFrom: number | undefined;
  for await (const batch of lines) {
    const filled = batch.findLast(isFilled);
    blankFrom = filled ? filled.number + 1 : (blankFrom ?? batch[0]?.number);
    if (batch.length > 0 && batch.at(-1)!.number - blankFrom! >= mostBlankLines) {
      throw new GridError(
        `${name} has over ${formatCount(mostBlankLines)} blank lines in a row, from line ${blankFrom}. Remove them.`,
      );
    }
    yield batch;
  }
}

async function* textBatches(lines: AsyncIterable<Line[]>): AsyncGenerator<string[]> {
  for await (const batch of lines)
    yield batch.map(({ number, text }) => oversizeLine(number, text) ?? recordLine(number, JSON.stringify(text)));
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
