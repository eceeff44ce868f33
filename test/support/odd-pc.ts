import type { AgentOptions, TestGrid } from './grid.ts';

/** An expression by which a task tells which PC it is on, by a limit that runners inherit and no task meets. */
export const pcMark = `Number(/msgqueue size +(\\d+)/.exec(process.getBuiltinModule('fs').readFileSync('/proc/self/limits', 'utf8'))[1])`;

/** Starts a real agent on which `pcMark` has the given value. */
export function startMarkedAgent(grid: TestGrid, name: string, mark: number, options?: AgentOptions) {
  return grid.startAgent({ ...options, name, under: ['prlimit', `--msgqueue=${mark}`] });
}
