// How an input file is read, and the input that a sweep makes.
import { messageOf } from '@idlegrid/basics';
import { RepeatableOption } from '@idlegrid/basics/usage';
import { formatOf, formats, type Format } from '@idlegrid/records/formats';
import { sweep, type ReadOptions } from '@idlegrid/sdk';
import type { Command, Option } from 'commander';
import { UsageError } from './exit.ts';
import { delimiter, formatOption, named, refuseFlags, whole } from './options.ts';

export interface ReadFlags extends Omit<ReadOptions, 'format'> {
  inputFormat?: Format;
}

export function addReadOptions(command: Command): Command {
  return command
    .optionsGroup('Reading the input:')
    .addOption(formatOption('--input-format <format>', "where the file's name does not tell"))
    .option('--encoding <name>', 'such as windows-1252 or utf-16le (default: utf-8)')
    .option('--delimiter <character>', 'between fields (default: found from the header)', delimiter)
    .option('--sheet <name>', 'of a workbook that has several')
    .option('--skip-rows <n>', 'ignore this many lines above the header', whole(0))
    .option('--no-header', 'the first row is a record, and the output gets no header');
}

export function sweepOption(): Option {
  const help = 'values and ranges, such as rate=0.1,0.2 or seed=1..100; each combination is a record';
  return new RepeatableOption('--sweep <name=values>', help).argParser(named('--sweep'));
}

export function sweepOf(axes: Record<string, string>): Iterable<unknown> {
  try {
    return sweep(axes);
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

export function readOptionsOf({ inputFormat, encoding, delimiter, sheet, skipRows, header }: ReadFlags): ReadOptions {
  return { format: inputFormat, encoding, delimiter, sheet, skipRows, header };
}

/** For a command that reads no file. `--no-header` is left to the caller, since it concerns the output too. */
export function refuseReadFlags({ inputFormat, encoding, delimiter, sheet, skipRows }: ReadFlags): void {
  refuseFlags({ inputFormat, encoding, delimiter, sheet, skipRows }, 'is for an --input that is a file');
}

/** A file whose format cannot be told passes, since its reader has the better message. */
export function mayReadTable(path: string, { inputFormat, delimiter }: ReadFlags): boolean {
  const format = inputFormat ?? (delimiter === undefined ? formatOf(path) : 'csv');
  return format === undefined || formats[format].readOptions.includes('header');
}
