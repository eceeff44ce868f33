import type { Reply } from '@idlegrid/protocol';
import { coresAtWork } from './activity.ts';
import type { Grid } from './grid.ts';
import { summariseAgent } from './summaries.ts';

export function summariseFleet(grid: Grid): Reply<'getFleet'> {
  const agents = { working: 0, ready: 0, waiting: 0, offline: 0 };
  let [unapproved, slots, recordsPerSecond] = [0, 0, 0];
  for (const agent of grid.agents.values()) {
    const summary = summariseAgent(grid, agent);
    agents[summary.state]++;
    if (summary.standing === 'unapproved') unapproved++;
    slots += summary.slots;
    recordsPerSecond += summary.recordsPerSecond;
  }
  const shortage = grid.surroundings.diskShortage();
  return {
    paused: grid.paused,
    agents,
    unapproved,
    slots,
    coresAtWork: coresAtWork(grid),
    recordsPerSecond,
    unfinishedJobs: grid.jobs.size,
    warnings: shortage ? [shortage] : [],
  };
}
