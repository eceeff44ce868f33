import { existsSync } from 'node:fs';
import { GridError } from '@idlegrid/basics';
import { program } from '@idlegrid/sdk';
import { bundleModule } from '@idlegrid/sdk/bundle';
import { tasksOf } from '@idlegrid/sdk/loaded-tasks';
import type { Program, TaskFunction } from '@idlegrid/sdk/workflow';
import { UsageError } from './exit.ts';
import { say } from './terminal.ts';

export function checkTaskArgument(path: string | undefined, command: string | undefined): void {
  if ((path === undefined) === (command === undefined) || command?.trim() === '') {
    throw new UsageError('Give one task: a .ts, .js or .mjs file, or --exec "COMMAND".');
  }
}

/** Only a warning, since the word may mean something else to the program. */
export function warnOfUnsentFile({ exec = '', file }: { exec?: string; file?: string[] }): void {
  if (file) return;
  const unsent = exec.split(' ').find((word) => /^(\.\/[\w.-]+|[\w-]+\.\w+)$/.test(word) && existsSync(word));
  if (unsent) say(`The program will not see ${unsent} unless you send it: add --file ${unsent}`);
}

/** The task that a command names: a module's default export, or a program. */
export async function taskOf(path: string | undefined, command: string | undefined): Promise<TaskFunction | Program> {
  if (path === undefined) return program(command!);
  const bundle = await bundleModule(path);
  const task = tasksOf(bundle).default;
  if (task) return task;
  const others = bundle.exports.length > 0 ? ` It exports only ${bundle.exports.slice(0, 10).join(', ')}.` : '';
  throw new GridError(`${path} has no default export.${others} Write: export default function (record) { ... }`);
}
