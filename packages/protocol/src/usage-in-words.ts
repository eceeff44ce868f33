// A report of usage, as the command line and the dashboard both give it.
import { withoutFormula } from '@idlegrid/basics/spreadsheets';
import { formatCount } from '@idlegrid/basics/units';
import type { Usage } from './usage.ts';

type Row = Usage['rows'][number];

/** Usage names no pool with fewer PCs on people's desks, and gives no hours that so few have offered. */
export const fewestDesksInUsage = 5;

export const whyNoOffer = `The hours offered are not kept for fewer than ${fewestDesksInUsage} desks, since they would tell when people were away.`;

export const poolTitleOf = ({ pool }: Row): string => pool ?? '(other PCs)';

export function jobTitleOf({ job, name }: Row): string {
  if (name === null) return '(other jobs)';
  return job === null ? `${name} (all calls)` : name!;
}

export function formatCoreHours(hours: number): string {
  if (hours >= 99.95 || hours === 0) return formatCount(hours);
  return hours < 0.001 ? '<0.001' : hours.toFixed(hours < 1 ? 3 : 1);
}

/** What a row has used of its own pool's hours, or of the whole grid's. Null where those are not known. */
export function percentOfOffered(row: Row, { total }: Usage): number | null {
  const offered = row.offeredCoreHours === undefined ? total.offeredCoreHours : row.offeredCoreHours;
  return offered ? (100 * row.usedCoreHours) / offered : null;
}

/** With a byte order mark, without which Excel misreads names. There is no row of totals, so a column can be summed. */
export function usageAsCsv(usage: Usage): string {
  const { month, by, rows } = usage;
  const columns: Record<string, (row: Row) => string | number | null | undefined> = {
    month: () => month,
    ...(by === 'pool' ? { pool: poolTitleOf } : { team: ({ team }) => team }),
    ...(by === 'job' && { job: ({ job }) => job, name: jobTitleOf }),
    used_core_hours: (row) => row.usedCoreHours,
    lost_core_hours: (row) => row.lostCoreHours,
    ...(by === 'pool' && { offered_core_hours: (row) => row.offeredCoreHours }),
    percent_of_offered: (row) => percentOfOffered(row, usage),
  };
  const lines = rows.map((row) => Object.values(columns).map((column) => cellOf(column(row))));
  return `\uFEFF${[Object.keys(columns), ...lines].map((cells) => `${cells.join()}\n`).join('')}`;
}

function cellOf(value: string | number | null | undefined): string {
  if (typeof value === 'number') return value.toFixed(6);
  return typeof value === 'string' ? `"${withoutFormula(value).replaceAll('"', '""')}"` : '';
}
