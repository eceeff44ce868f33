// The entry `idlegrid/task`: what code that runs on an agent may import.
import { contextKey, type TaskContext } from '@idlegrid/basics/task-context';

export {
  call,
  chain,
  command,
  eachServerFile,
  group,
  iterator,
  map,
  serverFile,
  serverQuery,
  type MapSummary,
  type Step,
} from './builders.ts';
export { sweep } from './sweep.ts';
export type { Settings, Workflow } from './workflow.ts';
export type { TaskContext };

/** The context of the record that the task is working on. */
export function context(): TaskContext {
  const current = (globalThis as { [contextKey]?: () => TaskContext })[contextKey];
  if (!current)
    throw new Error('context() works only in a task that Idlegrid runs. Try it with "idlegrid run --local".');
  return current();
}
