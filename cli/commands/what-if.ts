// The coordinator's estimates: what a policy would do, and which windows would do well.
import { countOf, GridError } from '@idlegrid/basics';
import {
  describeChange,
  describeHistory,
  describePreview,
  estimateNotice,
  formatEstimate,
  gainOf,
  isYearUnlike,
  whyNoProposal,
  type Change,
  type Measure,
} from '@idlegrid/protocol';
import { connect } from '../connect.ts';
import type { JsonFlag } from '../options.ts';
import { print, printJson, say } from '../terminal.ts';
import { exported } from './policy-file.ts';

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

interface ProposeFlags extends JsonFlag {
  returns: number;
  apply?: boolean;
  text?: boolean;
}

export async function proposeWindows(pool: string | undefined, flags: ProposeFlags): Promise<void> {
  const grid = await connect();
  const inForce = await grid.request('getPolicy', {});
  const body = { text: inForce.text, pool: pool ?? null, returnsPerPc: flags.returns };
  const reply = await grid.request('proposeWindows', { body });
  const { desks, proposal } = reply;
  if (flags.json) return printJson(reply);
  if (!proposal) {
    const remedy = desks === 0 && pool === undefined ? ' Name a pool, as in "idlegrid policy propose sales".' : '';
    throw new GridError(whyNoProposal(reply) + remedy);
  }

  const show = flags.text ? say : print;
  const zone = proposal.timezone ?? "each PC's own";
  show(
    `Open hours for ${pool === undefined ? '[default]' : `pool ${pool}`}, ${countOf(desks, 'PC')}, in ${zone} time:`,
  );
  for (const { days, hours } of proposal.openHours) show(`  ${days.padEnd(7)}  ${hours}`);
  show(['', describeChange(proposal, 'in a usual week'), ...proposal.notes, estimateNotice].join('\n'));

  const { withWindows } = await import('@idlegrid/policy');
  const text = withWindows(inForce.text, pool, proposal.windows);
  if (flags.text) return print(exported(text, inForce));
  if (text === inForce.text) return say('These windows are in force already.');
  if (!flags.apply) return say('Add --apply to put them in force, or --text > FILE to change them first.');
  const { version } = await grid.request('applyPolicy', { body: { text, replaces: inForce.version } });
  say(`Version ${version} of the policy is in force.`);
}

function compare(change: Change, measure: Measure): string {
  const gain = gainOf(change, measure);
  const size = formatEstimate(Math.abs(gain));
  const against = size === '0' ? 'as now' : `which is ${size} ${gain > 0 ? 'more' : 'fewer'} than now`;
  return `about ${formatEstimate(change.proposed[measure])}, ${against}`;
}
