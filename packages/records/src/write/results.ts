import { pipeline } from 'node:stream';
import { createGzip } from 'node:zlib';
import { GridError } from '@idlegrid/basics';
import { type Layout } from '@idlegrid/protocol';
import { explainFileError } from '../file-errors.ts';
import { type Format, outputFormatOf } from '../formats.ts';
import { checkWritable, type Content, deliver, findDestination, scratchFolder } from './destination.ts';
import { jsonLinesText, plainText } from './lines.ts';
import { type Counts, type Outcomes, resultLinesOf, resultsOf } from './outcomes.ts';
import { tableText } from './table.ts';

export interface WriteOptions {
  /** By default the path's extension decides and, failing that, the input's format. */
  format?: Format;
  delimiter?: string;
  header?: boolean;
  spreadsheet?: boolean;
  signal?: AbortSignal;
}

/** Refuses, before any work is done, an output that could not be written. */
export async function checkOutput(path: string, options: WriteOptions = {}): Promise<void> {
  statedFormat(path, options);
  try {
    await checkWritable(await findDestination(path));
  } catch (error) {
    throw explainFileError(error, 'write', path);
  }
}

/** Writes to a file, or to standard output for `-`. */
export async function writeResults(
  path: string,
  layout: Layout,
  outcomes: Outcomes,
  options: WriteOptions = {},
): Promise<Counts> {
  const { header = true, spreadsheet = false, signal } = options;
  const format = statedFormat(path, options) ?? inheritedFormat(layout);
  const counts = { results: 0, skipped: 0, rejected: 0 };
  const results = resultsOf(outcomes, counts, signal);
  try {
    const destination = await findDestination(path);
    let content: Content;
    if (format === 'jsonl') content = jsonLinesText(results, layout);
    else if (format === 'text') content = plainText(results);
    else {
      const delimiter = options.delimiter ?? (format === 'tsv' ? '\t' : ',');
      content = tableText(
        resultLinesOf(outcomes, counts, signal),
        layout,
        { delimiter, header, spreadsheet },
        scratchFolder(destination),
      );
    }
    await deliver(destination, /\.gz$/i.test(path) ? pipeline(content, createGzip(), () => {}) : content, signal);
  } catch (error) {
    throw explainFileError(error, 'write', path === '-' ? 'standard output' : path);
  }
  return counts;
}

function statedFormat(path: string, { format, spreadsheet, delimiter }: WriteOptions): Format | undefined {
  if (delimiter !== undefined && !/^[^"\r\n]$/.test(delimiter)) {
    throw new GridError('The delimiter must be one character, and not a quote.');
  }
  const tableOption = spreadsheet ? '--spreadsheet' : delimiter && '--output-delimiter';
  const stated = outputFormatOf(path, format) ?? (tableOption ? 'csv' : undefined);
  if (tableOption && stated !== 'csv' && stated !== 'tsv') {
    throw new GridError(`${tableOption} is for CSV and TSV. Name a .csv output, or pass --output-format csv.`);
  }
  return stated;
}

function inheritedFormat(layout: Layout): Format {
  if (layout.format === 'table') return 'csv';
  return layout.format === 'text' ? 'text' : 'jsonl';
}
