// What the passing of time brings about.
import { slotsAt } from '../fleet/index.ts';
import { fits, usualOfferOf } from '../work/index.ts';
import type { Grid } from './grid.ts';
import { failHopeless } from './hopeless.ts';
import { helpLateChunks } from './late-chunks.ts';
import { recallOutOfTime, recallOutranked } from './recalls.ts';
import { keepTurns } from './sharing.ts';

export const tickMs = 250;

/** `stalledMs` is how late the tick came. Nobody could be heard for that long, so it counts against no one. */
export function onTick(grid: Grid, passedMs: number, stalledMs: number): void {
  const { jobs, fleet, work, blame } = grid;
  fleet.tick(stalledMs);
  jobs.inputs.tick(stalledMs);
  jobs.schedules.fireDue();
  grid.settle();
  blame.tick();
  failHopeless(grid);
  grid.settle();
  work.tick(passedMs);
  keepTurns(grid, passedMs);
  recallOutranked(grid);
  recallOutOfTime(grid);
  helpLateChunks(grid);
  if (work.queues.isEmpty && work.leases.held.size === 0) return;
  fleet.waking.wakeSleepers((agent) => {
    if (work.leases.liveOn(agent).some(({ hold }) => hold)) return true;
    const offer = { ...usualOfferOf(agent), cores: slotsAt(agent, grid.batch.now) };
    return work.queues.needs().some(([, needs]) => fits(needs, offer).ok);
  });
}
