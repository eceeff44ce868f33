import type { StartRunner } from '../core/runner.ts';
import { ProgramRunner } from './program-runner.ts';
import type { Supplies } from './supervised.ts';
import { WarmRunner } from './warm-runner.ts';

export function realRunners(supplies: Supplies): StartRunner {
  return (work, level, onEvent) =>
    new (work.task.kind === 'program' ? ProgramRunner : WarmRunner)(work, level, supplies, onEvent);
}
