// Options that several commands share, and the reading of their values.
import { messageOf, parseDuration, parsePercentage, parseSize } from '@idlegrid/basics';
import { JobOptions, Pools, ReadOptions } from '@idlegrid/protocol';
import type { Settings } from '@idlegrid/sdk';
import { InvalidArgumentError, Option, type Command } from 'commander';
import * as z from 'zod';

/** Reads a value so that a bad one is wrong usage, and the message names its option. */
export function valued<T>(parse: (text: string) => unknown, schema?: z.ZodType<T>): (text: string) => T {
  return (text) => {
    try {
      return schema ? schema.parse(parse(text)) : (parse(text) as T);
    } catch (error) {
      const message = error instanceof z.ZodError ? `${error.issues[0]!.message}.` : messageOf(error);
      throw new InvalidArgumentError(message.replace(/^must/, 'It must'));
    }
  };
}

export function whole(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^-?\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const bounds = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`It must be a whole number, ${bounds}.`);
  };
}

export const priority = whole(-1000, 1000);

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function pools(text: string, earlier: string[] = []): string[] {
  return valued(() => [...earlier, ...text.split(',').filter(Boolean)], Pools)(text);
}

function param(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write it as NAME=VALUE.');
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

export function delimiter(text: string): string {
  const character = text === 'tab' || text === '\\t' ? '\t' : text;
  if (character.length !== 1) throw new InvalidArgumentError('It must be one character, or the word "tab".');
  return character;
}

export function formatOption(flags: string, description: string): Option {
  return new Option(flags, description).choices(ReadOptions.shape.format.unwrap().options);
}

export interface JobFlags extends Omit<Settings, 'params' | 'files'> {
  param?: Record<string, string>;
  file?: string[];
}

export function addJobOptions(command: Command): Command {
  const { pool, timeoutMs, memoryBytes } = JobOptions.shape;
  return command
    .optionsGroup('The job:')
    .option('--param <name=value>', 'a value for context().params; may be repeated', param)
    .option('--file <path>', 'a file or folder to send with the task; may be repeated', repeated)
    .option('--name <name>', "the job's name in listings")
    .option('--pool <pool>', 'run only on the agents of this pool', valued(String, pool))
    .option('--priority <n>', 'higher goes first, from -1000 to 1000 (default: 0)', priority)
    .option('--retries <n>', 'further attempts at a record that fails (default: 2)', whole(0, 100))
    .option('--timeout <duration>', 'for one record (default: 10m)', valued(parseDuration, timeoutMs))
    .option('--memory <size>', 'for each process that runs the task (default: 512MB)', valued(parseSize, memoryBytes))
    .option('--network', "let the task use the network, where the pool's policy allows it")
    .option(
      '--verify <percent>',
      'run this part of the records again on another PC, such as 5%',
      valued<number>(parsePercentage),
    )
    .option('--max-rejects <n>', 'fail once more records than this are rejected (default: 1000)', whole(0));
}

export function settingsOf(flags: JobFlags): Settings {
  const { name, pool, priority, retries, timeout, memory, network, maxRejects, verify, param, file } = flags;
  return { name, pool, priority, retries, timeout, memory, network, maxRejects, verify, params: param, files: file };
}

export interface ReadFlags extends Omit<ReadOptions, 'format'> {
  inputFormat?: ReadOptions['format'];
}

export function addReadOptions(command: Command): Command {
  return command
    .optionsGroup('Reading the input:')
    .addOption(formatOption('--input-format <format>', "where the file's name does not tell"))
    .option('--encoding <name>', 'such as windows-1252 or utf-16le (default: utf-8)')
    .option('--delimiter <character>', 'between fields (default: found from the header)', delimiter)
    .option('--skip-rows <n>', 'ignore this many lines above the header', whole(0))
    .option('--no-header', 'the first row is a record, and the output gets no header');
}

export function readOptionsOf({ inputFormat, encoding, delimiter, skipRows, header }: ReadFlags): ReadOptions {
  return { format: inputFormat, encoding, delimiter, skipRows, header };
}

/** It has no parser, since Commander would repeat a wrong value, password and all. */
export function databaseOption(): Option {
  return new Option('--database <url>', 'keep the grid in PostgreSQL: postgres://USER:PASSWORD@HOST/NAME').env(
    'IDLEGRID_DATABASE',
  );
}

export const jsonOption = ['--json', 'print JSON'] as const;

export interface JsonFlag {
  json?: boolean;
}
