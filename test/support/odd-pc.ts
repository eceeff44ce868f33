import type { TestGrid } from './grid.ts';

/** An expression by which a task tells which PC it is on. The umask is one of the few things that a runner inherits. */
export const pcMark = 'process.umask()';

/** Starts a real agent on which `pcMark` has the given value. */
export async function startMarkedAgent(grid: TestGrid, name: string, mark: number) {
  const usual = process.umask(mark);
  try {
    return await grid.startAgent({ name });
  } finally {
    process.umask(usual);
  }
}
