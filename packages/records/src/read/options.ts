import { GridError } from '@idlegrid/basics';
import type { ReadOptions } from '@idlegrid/protocol';
import { excerpt } from '../columns.ts';
import { type Format, inputFormatOf } from '../formats.ts';
import { strictDecoder } from './lines.ts';

/** Refuses, without opening the file, what could not work or would be ignored. Gives the format to read it in. */
export function checkReadOptions(name: string, options: ReadOptions = {}): Format {
  const { encoding, delimiter } = options;
  const format = inputFormatOf(name, options);
  if (encoding !== undefined) strictDecoder(encoding);
  if (delimiter === undefined) return format;
  if (format === 'jsonl' || format === 'text') {
    throw new GridError(`A delimiter is for CSV and TSV, but ${name} is read as ${format}. Leave one of the two out.`);
  }
  if (!/^[^"\r\n]$/.test(delimiter)) {
    throw new GridError(`${excerpt(delimiter)} cannot be the delimiter. Give one character, and not a quote.`);
  }
  return format;
}
