import { basename, dirname } from 'node:path';
import { upload } from '@idlegrid/endpoint';
import { ReadOptions } from '@idlegrid/protocol';
import { readFile } from '@idlegrid/records';
import type { Command } from 'commander';
import { connectAsChild } from '../as-child.ts';
import { interruption } from '../exit.ts';

/** For a file that came whole, as from curl, a coordinator runs this command, which uploads it as any submitter would. */
export function addImportCommand(program: Command): void {
  program.command('import <job> <path> <read-options>', { hidden: true }).action(importFile);
}

async function importFile(id: string, path: string, readOptions: string): Promise<void> {
  const connection = connectAsChild();
  const options = ReadOptions.parse(JSON.parse(readOptions));
  // So messages name the file as its submitter knows it.
  process.chdir(dirname(path));
  await upload(connection, id, async (send) => send(await readFile(basename(path), options)), interruption());
}
