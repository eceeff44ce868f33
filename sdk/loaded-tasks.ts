import { GridError } from '@idlegrid/basics';
import { call, type LoadedTask } from './builders.ts';
import type { Bundle } from './bundle.ts';
import type { TaskFunction } from './workflow.ts';

/** A module's exported functions, as tasks. */
export type Tasks<Module> = {
  [Name in keyof Module as Module[Name] extends TaskFunction ? Name : never]: Module[Name] extends (
    ...args: infer Args
  ) => infer Result
    ? LoadedTask<Args, Awaited<Result>>
    : never;
};

export interface Origin {
  bundle: Bundle;
  export: string;
}

const origins = new WeakMap<TaskFunction, Origin>();

export function tasksOf(bundle: Bundle): Record<string, TaskFunction> {
  const entries = bundle.exports.map((name) => {
    const task = (...args: unknown[]): unknown => call(task, ...args);
    origins.set(task, { bundle, export: name });
    return [name, task];
  });
  return Object.fromEntries(entries) as Record<string, TaskFunction>;
}

/** Lets the functions of a bundle that this process has imported stand for its tasks. */
export function adoptExports(bundle: Bundle, namespace: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(namespace)) {
    if (typeof value === 'function') origins.set(value as TaskFunction, { bundle, export: name });
  }
}

export function originOf(task: TaskFunction): Origin {
  const origin = origins.get(task);
  if (origin) return origin;
  throw new GridError(
    `The function ${task.name || '(unnamed)'} cannot be sent to a PC. Export it from a module, and use the task that grid.load() gives.`,
  );
}
