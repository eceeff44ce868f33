// Prints the coordinator's estimates of what a policy would do.
import { countOf } from '@idlegrid/basics';
import {
  describeHistory,
  describePreview,
  estimateNotice,
  formatEstimate,
  gainOf,
  isYearUnlike,
  type Change,
  type Measure,
} from '@idlegrid/protocol';
import { connect } from '../connect.ts';
import type { JsonFlag } from '../options.ts';
import { print, printJson } from '../terminal.ts';

export async function previewPolicy(text: string, flags: JsonFlag): Promise<void> {
  const pools = await (await connect()).request('previewPolicy', { body: { text } });
  if (flags.json) return printJson(pools);
  for (const { pool, agents, hoursKnown, forecast, notes } of pools.filter((each) => each.agents > 0)) {
    const lines = forecast
      ? [
          `Core-hours in the next 7 days: ${compare(forecast, 'coreHours')}`,
          `Returns to a working PC: ${compare(forecast, 'returnsToWork')}`,
          ...(isYearUnlike(forecast) ? [`Core-hours in the next year: ${compare(forecast.year, 'coreHours')}`] : []),
        ]
      : [`Too little history: ${describeHistory(hoursKnown)}.`];
    print(`${pool === null ? 'In no pool' : `Pool ${pool}`}, ${countOf(agents, 'PC')}:`);
    print([...lines, ...notes].map((line) => `  ${line}\n`).join(''));
  }
  print(describePreview(pools));
  if (pools.some(({ forecast }) => forecast)) print(estimateNotice);
}

function compare(change: Change, measure: Measure): string {
  const gain = gainOf(change, measure);
  const size = formatEstimate(Math.abs(gain));
  const against = size === '0' ? 'as now' : `which is ${size} ${gain > 0 ? 'more' : 'fewer'} than now`;
  return `about ${formatEstimate(change.proposed[measure])}, ${against}`;
}
