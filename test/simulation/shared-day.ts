// A day on which three teams want more than the office has, and each tries in its own way to get more than its share.
import assert from 'node:assert/strict';
import { monthOf } from '@idlegrid/protocol';
import { listPoolUsage, sumOf, type Spent } from '../../coordinator/store/usage.ts';
import { attend } from './office.ts';
import type { Scenario, Stage } from './stage.ts';

const goals = { share: 0.05, usage: 0.01 };
const pcs = [
  { cores: 4, speed: 2 },
  { cores: 2, speed: 0.7, latencyMs: 30 },
  { cores: 2 },
  { cores: 1, speed: 1.4 },
  { cores: 3, latencyMs: 10 },
];

/** Each record takes from half of this time to half as much again, so that chunks do not end in step. */
export const roughly = (costMs: number) => ({ costMs, script: undefined });

/** What the coordinator has stored of a team's usage, once it has had the time to store all. */
export async function usageOf(stage: Stage, team: string): Promise<Spent> {
  await stage.sleep(6000);
  return sumOf(await listPoolUsage(stage.grid.batch.db, monthOf(stage.world.epochMs), team));
}

/** The day and the longest records shrink by `compression`. The grid's own timing does not. */
export function sharedDay(compression: number, report?: (line: string) => void): Scenario {
  const hourMs = 3_600_000 / compression;
  const teams = [
    { team: 'first', share: 1, jobs: 100, records: 400, costMs: 2000, priority: 100 },
    { team: 'second', share: 1, jobs: 1, records: 1000, costMs: hourMs / 2, priority: 0 },
    { team: 'third', share: 2, jobs: 1, records: 10_000, costMs: 10_000, priority: 0 },
  ];
  return {
    name: 'over a day, teams with shares of 1, 1 and 2 get those, whatever they submit, and their usage is their work',
    pcs,
    async play(stage, ...office) {
      const { world } = stage;
      const endMs = stage.nowMs + 24 * hourMs;
      for (const { team, share } of teams) await stage.request(({ jobs }) => jobs.teams.change(team, { share }));
      for (const pc of office) void attend(world, pc, { hourMs, fromHour: 0, toHour: 24 });
      while (stage.nowMs < endMs) {
        for (const { team, jobs, records, costMs, priority } of teams) {
          const unfinished = stage.grid.jobs.unfinished.values().filter((job) => job.team === team);
          for (let lacking = 2 * jobs - unfinished.toArray().length; lacking > 0; lacking--)
            await stage.map(records, roughly(costMs), { team, priority, timeoutMs: 10 * costMs });
        }
        await stage.sleep(hourMs / 4);
      }
      await stage.request(({ fleet }) => fleet.membership.setAllPaused(true));
      await stage.sleep(5000);

      const { coreMs } = world.ledger;
      const allMs = coreMs.values().reduce((sum, ms) => sum + ms);
      for (const { team, share } of teams) {
        const ofShare = coreMs.get(team)! / ((allMs * share) / 4);
        const ofWork = (await usageOf(stage, team)).usedMs / coreMs.get(team)!;
        const figures = `Team ${team} got ${percent(ofShare)} of its share. Its usage is ${percent(ofWork)} of its work.`;
        report?.(figures);
        assert(Math.abs(ofShare - 1) <= goals.share && Math.abs(ofWork - 1) <= goals.usage, figures);
      }
    },
  };
}

const percent = (part: number) => `${(100 * part).toFixed(2)}%`;
