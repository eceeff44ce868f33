import { once } from 'node:events';
import { resolve } from 'node:path';
import { finished } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { GridError, messageOf } from '@idlegrid/basics';
import { configuredLink, Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { explainFileError } from '@idlegrid/records/file-errors';
import { checkWritable, deliver, findDestination } from '@idlegrid/records/write/destination';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { interruption, until, UsageError } from '../exit.ts';
import { databaseOption } from '../options.ts';
import { formatTime, quoted, say } from '../terminal.ts';

export function addBackupCommands(program: Command): void {
  program
    .command('backup')
    .description('save the whole grid to a file, while it runs')
    .argument('<file>', 'where the backup goes; - for standard output')
    .action((path: string) =>
      backUp(path).catch((error: unknown) => Promise.reject(explainFileError(error, 'write', path))),
    );
  program
    .command('restore <file>')
    .description('make a grid from a backup, in a new folder or an empty database')
    .requiredOption('--data <folder>', 'the folder to serve it from')
    .addOption(databaseOption())
    .option('--files <folder>', "an empty folder for jobs' files (default: inside --data)")
    .action(restore);
}

async function backUp(path: string): Promise<void> {
  const destination = await findDestination(path);
  if (destination.kind === 'standard output' && process.stdout.isTTY)
    throw new UsageError('Name a file for the backup.');
  // It holds the grid's private key, so it does not inherit an older file's permissions. An id of -1 changes no owner.
  if (destination.kind === 'file') destination.existing = { uid: -1, gid: -1, ...destination.existing, mode: 0o600 };
  await checkWritable(destination.kind === 'file' ? { ...destination, existing: undefined } : destination);

  await connect(); // For its messages, where there is no link or no coordinator.
  const endpoint = new Endpoint(parseLink((await configuredLink())!));
  const signal = interruption();
  signal.addEventListener('abort', () => endpoint.close());
  const backup = await until(signal, endpoint.stream('takeBackup', {}));
  await deliver(destination, checked(backup, signal), signal);
  if (destination.kind === 'file')
    say(`The grid is saved in ${path}. Guard it: it holds the grid's key and all its data.`);
}

/** Throws before it ends unless the gzip data is whole. */
async function* checked(backup: AsyncIterable<Buffer>, signal: AbortSignal): AsyncGenerator<Buffer> {
  const check = createGunzip({ chunkSize: 256 * 1024 }).resume();
  check.on('error', () => {}); // The waits below see it.
  try {
    for await (const part of backup) {
      if (check.errored) throw check.errored;
      if (!check.write(part)) await once(check, 'drain');
      yield part;
    }
    await finished(check.end());
  } catch (error) {
    signal.throwIfAborted();
    throw new GridError(`The backup was cut off (${messageOf(error)}). See that the coordinator runs, and try again.`);
  }
}

async function restore(
  file: string,
  { data, database, files }: { data: string; database?: string; files?: string },
): Promise<void> {
  const { restoreBackup } = await import('@idlegrid/coordinator');
  const { madeAt } = await restoreBackup({
    file,
    dataDir: resolve(data),
    filesDir: files && resolve(files),
    databaseUrl: database || undefined,
  }).catch((error: unknown) => Promise.reject(explainFileError(error, 'read', file)));
  say(`The grid is restored, as it was at ${formatTime(madeAt)}. Stop any old coordinator, and serve at its address:

  idlegrid serve --data ${quoted(data)}${database ? ' --database URL' : ''}${files ? ` --files ${quoted(files)}` : ''}
`);
}
