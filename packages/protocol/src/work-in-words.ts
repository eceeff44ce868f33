// How much work a job holds, as the page, the command line and the webhook say it.
import { countOf, formatCount } from '@idlegrid/basics/units';
import type { JobSummary } from './reports.ts';

/** Such as "1,000 records and 1 call". */
export function describeWork(records: number, calls: number): string {
  if (calls === 0) return countOf(records, 'record');
  return `${records > 0 ? `${countOf(records, 'record')} and ` : ''}${countOf(calls, 'call')}`;
}

/** Such as "400 of 1,000 records, 0 of 1 call". */
export function describeProgress({ kind, done, total, totalIsFinal, records, calls }: JobSummary): string {
  if (kind === 'call' && (done !== calls.done || total !== 1))
    return `${Math.floor((100 * done) / total)}%, by its own count`;
  const counts = [
    (records.total > 0 || calls.total === 0) && `${formatCount(records.done)} of ${countOf(records.total, 'record')}`,
    calls.total > 0 && `${formatCount(calls.done)} of ${countOf(calls.total, 'call')}`,
  ];
  return counts.filter(Boolean).join(', ') + (totalIsFinal ? '' : ' so far');
}
