import { Grid } from '@idlegrid/sdk';
import { onTestFinished } from 'vitest';
import type { TestGrid } from './grid.ts';

/** Connects the SDK as the admin, and loads a module of tasks with this source. */
export async function connect(grid: TestGrid, source: string) {
  const client = await Grid.connect(grid.link);
  onTestFinished(() => client.close());
  const tasks: Record<string, any> = await client.load(grid.write('tasks.ts', source));
  return { client, tasks };
}

export function upTo(count: number) {
  return Array.from({ length: count }, (_, index) => index);
}
