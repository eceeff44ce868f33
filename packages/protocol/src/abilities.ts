// What an agent can be asked to do. It lists these in its hello, and gets only work that needs no others.
// An agent passes over fields that it does not know, so whatever `Work` gains must have an ability here.
import { outputOf, type Task } from './tasks.ts';

/** Each with what an agent that lacks it cannot do. A task's kind is one. */
export const abilities = {
  module: 'run modules',
  program: 'run --exec programs',
  command: 'run commands',
  files: 'take or give files',
  toolkits: 'unpack toolkits',
} as const;
export type Ability = keyof typeof abilities;

export function abilitiesFor(task: Task, takesFiles: boolean): Ability[] {
  const needed: Ability[] = [task.kind];
  if (takesFiles || outputOf(task) !== undefined) needed.push('files');
  if (task.toolkits) needed.push('toolkits');
  return needed;
}
