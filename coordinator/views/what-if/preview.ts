// What a policy would gain or lose against the one in force.
import { forecastDays, rulesFor, sumOf, type Figures, type Policy, type Rules } from '@idlegrid/policy';
import { hoursPerWeek, type Change, type PoolPreview } from '@idlegrid/protocol';
import type { Grid } from '../../writer/index.ts';
import { notesOnPcs, notesOnRules } from './notes.ts';
import { hoursKnownOf, inTurns, poolsOf, type PoolOfPcs } from './pools.ts';

const daysOfYear = 52 * 7;

export async function previewPolicy(grid: Grid, policy: Policy): Promise<PoolPreview[]> {
  const [inForce, { now }] = [grid.fleet.policy.parsed, grid.batch];
  const previews = [];
  for await (const pool of poolsOf(grid, policy)) {
    const [current, proposed] = [rulesFor(inForce, [pool.name]), rulesFor(policy, [pool.name])];
    const hoursKnown = hoursKnownOf(pool);
    const isKnown = hoursKnown === hoursPerWeek;
    previews.push({
      pool: pool.name || null,
      agents: pool.agents,
      hoursKnown,
      forecast: isKnown ? await compare(pool, current, proposed, now) : null,
      notes: isKnown ? [...notesOnRules(current, proposed), ...notesOnPcs([pool], proposed)] : [],
    });
  }
  return previews;
}

async function compare(
  pool: PoolOfPcs,
  current: Rules,
  proposed: Rules,
  epochMs: number,
): Promise<PoolPreview['forecast']> {
  // People stay away on a holiday, whether or not a policy lists it.
  const outlook = { epochMs, days: daysOfYear, daysOff: [...current.holidays, ...proposed.holidays] };
  const days = { current: [] as Figures[][], proposed: [] as Figures[][] };
  for await (const group of inTurns(pool.groups)) {
    days.current.push(forecastDays(current, group, outlook));
    days.proposed.push(forecastDays(proposed, group, outlook));
  }
  const over = (count: number): Change => {
    const sum = (groups: Figures[][]): Figures => rounded(sumOf(groups.flatMap((each) => each.slice(0, count))));
    return { current: sum(days.current), proposed: sum(days.proposed) };
  };
  return { ...over(7), year: over(daysOfYear) };
}

export function rounded({ coreHours, returnsToWork }: Figures): Figures {
  return { coreHours: Number(coreHours.toFixed(2)), returnsToWork: Number(returnsToWork.toFixed(2)) };
}
