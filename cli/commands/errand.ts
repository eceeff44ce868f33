import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { Connection } from '@idlegrid/endpoint';
import { parseLink, writableVariable, type Errand } from '@idlegrid/protocol';
import { runErrand } from '@idlegrid/sdk/errands';
import type { Command } from 'commander';
import { exitStatus } from '../exit.ts';
import { confineWrites } from '../landlock.ts';

/** A coordinator parses no files itself, and writes none. It runs this command, which does so as any submitter would. */
export function addErrandCommand(program: Command): void {
  program.command('errand <job>', { hidden: true }).action(errand);
}

async function errand(): Promise<void> {
  const { [writableVariable]: writable, ...env } = process.env;
  if (writable && confineWrites([...(JSON.parse(writable) as string[]), tmpdir()]))
    process.execve!(process.execPath, process.argv, env);

  const lines = createInterface(process.stdin);
  // The coordinator has gone. Its successor sends another child, in whose way this one must not be.
  lines.on('close', () => process.exit(exitStatus.failed));
  const [line] = (await once(lines, 'line')) as [string];
  const connection = new Connection(parseLink(env.IDLEGRID_LINK ?? ''), { patienceMs: 5000 });
  await runErrand(connection, JSON.parse(line) as Errand);
}
