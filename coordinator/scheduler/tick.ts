// What the passing of time brings about.
import { endBench } from './benching.ts';
import { giveUpLostAgent } from './connections.ts';
import { copyLateChunks, recallOutranked } from './dispatch.ts';
import type { Grid } from './grid.ts';
import { failSilentUploads } from './input.ts';
import { fireSchedules } from './schedules.ts';

export const tickMs = 250;

/** `stalledMs` is how late the tick came. Nobody could be heard for that long, so it counts against no one. */
export function onTick(grid: Grid, stalledMs: number): void {
  for (const agent of grid.agents.values()) {
    if (agent.connection) agent.connection.heardMs = Math.min(grid.nowMs, agent.connection.heardMs + stalledMs);
    if (agent.graceEndsMs !== undefined) agent.graceEndsMs += stalledMs;
    giveUpLostAgent(grid, agent);
    if (agent.benchEndsMs !== undefined && agent.benchEndsMs <= grid.nowMs) endBench(grid, agent);
  }
  if (stalledMs > 0) for (const [job, heardMs] of grid.uploads) grid.uploads.set(job, heardMs + stalledMs);
  failSilentUploads(grid);
  fireSchedules(grid);
  recallOutranked(grid);
  copyLateChunks(grid);
  grid.batch.stirred = true;
}
