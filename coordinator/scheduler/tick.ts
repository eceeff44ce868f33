// What the passing of time brings about.
import { trackActivity } from './activity.ts';
import { endBench } from './benching.ts';
import { giveUpLostAgent } from './connections.ts';
import { copyLateChunks, recallOutranked } from './dispatch.ts';
import type { Grid } from './grid.ts';
import { failSilentUploads } from './input.ts';
import { saveLease } from './leases.ts';
import { fireSchedules } from './schedules.ts';
import { wakeSleepers } from './waking.ts';

export const tickMs = 250;

/** `stalledMs` is how late the tick came. Nobody could be heard for that long, so it counts against no one. */
export function onTick(grid: Grid, passedMs: number, stalledMs: number): void {
  for (const agent of grid.agents.values()) {
    if (agent.connection) agent.connection.heardMs = Math.min(grid.nowMs, agent.connection.heardMs + stalledMs);
    if (agent.graceEndsMs !== undefined) agent.graceEndsMs += stalledMs;
    giveUpLostAgent(grid, agent);
    if (agent.bench && agent.bench.endsMs <= grid.nowMs) endBench(grid, agent);
  }
  if (stalledMs > 0) for (const [job, heardMs] of grid.uploads) grid.uploads.set(job, heardMs + stalledMs);
  for (const lease of grid.unsaved) saveLease(grid, lease);
  failSilentUploads(grid);
  fireSchedules(grid);
  recallOutranked(grid);
  copyLateChunks(grid);
  wakeSleepers(grid);
  trackActivity(grid, passedMs);
  grid.batch.stirred = true;
}
