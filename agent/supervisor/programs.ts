import { stat } from 'node:fs/promises';
import type { Proof } from '../core/permit.ts';
import type { ProgramFinder } from '../core/programs.ts';
import type { Sandbox } from '../platform/platform.ts';
import { ask } from './errand.ts';

/** A program counts only where a task could start it, so it is looked for from inside the sandbox. */
export function realProgramFinder(
  sandbox: Sandbox,
  proof: () => Proof,
  isLocal: boolean,
  signal: AbortSignal,
): ProgramFinder {
  return {
    async find(programs) {
      const { level } = proof();
      // The basic sandbox hides nothing from such a runner, and only a local run starts programs there.
      if (level === 'none' || (level === 'basic' && !isLocal)) return [];
      const order = { type: 'look-for', programs } as const;
      return (await ask(sandbox, { level, startsPrograms: true }, order, 'found', signal)).programs;
    },
    async stamp(programs) {
      const parts: unknown[] = [proof().level];
      // In turn, so that a folder on a server that does not answer takes up only one of Node's threads.
      for (const path of sandbox.placesOf(programs)) parts.push((await stat(path).catch(() => undefined))?.ctimeMs);
      return parts.join();
    },
  };
}
