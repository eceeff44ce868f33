import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { writableVariable, type Errand } from '@idlegrid/protocol';
import { runErrand } from '@idlegrid/sdk/errands';
import type { Command } from 'commander';
import { connectAsChild } from '../as-child.ts';
import { confineWrites } from '../landlock.ts';

/** A coordinator parses no files itself, and writes none. It runs this command, which does so as any submitter would. */
export function addErrandCommand(program: Command): void {
  program.command('errand <job>', { hidden: true }).action(errand);
}

async function errand(): Promise<void> {
  const { [writableVariable]: writable, ...env } = process.env;
  if (writable && confineWrites([...(JSON.parse(writable) as string[]), tmpdir()]))
    process.execve!(process.execPath, process.argv, env);

  const connection = connectAsChild();
  const [line] = (await once(createInterface(process.stdin), 'line')) as [string];
  await runErrand(connection, JSON.parse(line) as Errand);
}
