import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { GridError } from '@idlegrid/basics';
import { type ReadOptions } from '@idlegrid/protocol';
import { explainFileError } from '../file-errors.ts';
import { type Format, formatOf, isWorkbookName } from '../formats.ts';
import { oversizeLine, recordLine, type Records, recordsOf } from './blocks.ts';
import { plainBytes } from './bytes.ts';
import { jsonBatches } from './json-lines.ts';
import { type Line, readLines } from './lines.ts';
import { openTable } from './table.ts';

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
    const format = chooseFormat(name, options);
    const lines = skip(readLines(plainBytes(stream, name), name, options.encoding), options.skipRows ?? 0);
    if (format === 'jsonl') return recordsOf({ format: 'json' }, await started(jsonBatches(lines, name)), release);
    if (format === 'text') return recordsOf({ format: 'text' }, await started(textBatches(lines)), release);
    const { layout, batches } = await openTable(lines, name, { ...options, format });
    return recordsOf(layout, await started(batches), release);
  } catch (error) {
    release();
    throw error;
  }
}

function chooseFormat(name: string, { format, delimiter }: ReadOptions): Format {
  const chosen = format ?? (delimiter === undefined ? formatOf(name) : 'csv');
  if (chosen) return chosen;
  if (isWorkbookName(name)) {
    throw new GridError(`${name} is a workbook. Save the sheet as "CSV UTF-8", and give that file.`);
  }
  throw new GridError(`Cannot tell the format of ${name}. Pass --input-format csv, tsv, jsonl or text.`);
}

async function* skip(lines: AsyncIterable<Line[]>, count: number): AsyncGenerator<Line[]> {
  for await (const batch of lines) yield batch.filter((line) => line.number > count);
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
