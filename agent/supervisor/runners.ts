import type { StartRunner } from '../core/runner.ts';
import { ModuleRunner } from './module-runner.ts';
import { ProgramRunner } from './program-runner.ts';
import type { Supplies } from './supervised.ts';

export function realRunners(supplies: Supplies): StartRunner {
  return (work, level, onEvent) =>
    new (work.task.kind === 'module' ? ModuleRunner : ProgramRunner)(work, level, supplies, onEvent);
}
