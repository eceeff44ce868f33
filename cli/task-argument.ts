// The task that a command names: a module, or a program.
import { existsSync } from 'node:fs';
import { GridError } from '@idlegrid/basics';
import { loadTasks, program, type LoadedTask, type Program } from '@idlegrid/sdk';
import { UsageError } from './exit.ts';
import { refuseFlags } from './options.ts';
import { say } from './terminal.ts';

export const execOption = [
  '--exec <command>',
  'a program as the task. It reads one record a line, and must print one line for each, in order, and nothing else on standard output',
] as const;

export function checkTaskArgument(path: string | undefined, flags: { exec?: string; concurrency?: number }): void {
  const { exec, concurrency } = flags;
  if ((path === undefined) === (exec === undefined) || exec?.trim() === '') {
    throw new UsageError('Give one task: a .ts, .js or .mjs file, or --exec "COMMAND".');
  }
  if (exec !== undefined) refuseFlags({ concurrency }, 'is for a module, since a program answers in order');
}

/** Only a warning, since the word may mean something else to the program. */
export function warnOfUnsentFile({ exec = '', file }: { exec?: string; file?: string[] }): void {
  if (file) return;
  const unsent = exec.split(' ').find((word) => /^(\.\/[\w.-]+|[\w-]+\.\w+)$/.test(word) && existsSync(word));
  if (unsent) say(`The program will not see ${unsent} unless you send it: add --file ${unsent}`);
}

/** A module's task is its default export. */
export async function taskOf(
  path: string | undefined,
  command: string | undefined,
): Promise<LoadedTask<unknown[], unknown> | Program> {
  if (path === undefined) return program(command!);
  const tasks = await loadTasks(path);
  if (tasks.default) return tasks.default;
  const names = Object.keys(tasks);
  const others = names.length > 0 ? ` It exports only ${names.slice(0, 10).join(', ')}.` : '';
  throw new GridError(`${path} has no default export.${others} Write: export default function (record) { ... }`);
}
