// Is last night's work done?
import { countOf } from '@idlegrid/basics/units';
import type { JobSummary } from '@idlegrid/protocol';
import type { Tone } from '../parts/layout.tsx';
import { dayMs, formatCount, formatMoment, formatSpan } from '../words.ts';

export interface Verdict {
  tone: Tone;
  headline: string;
  detail: string;
}

/** Those that are unfinished or ended in the last day, with what needs a look first. */
export function recentJobs(jobs: JobSummary[], now: number): JobSummary[] {
  const rank = ({ state, endedAt }: JobSummary): number => (state === 'failed' ? 0 : endedAt === null ? 1 : 2);
  return jobs.filter(({ endedAt }) => endedAt === null || now - endedAt < dayMs).sort((a, b) => rank(a) - rank(b));
}

/** `partial` says that the day had more jobs than these. `anyUnfinished` is of the whole grid. */
export function verdictOn(jobs: JobSummary[], grid: { partial: boolean; anyUnfinished: boolean }): Verdict {
  const sum = (key: 'done' | 'rejected'): number => jobs.reduce((total, job) => total + Math.floor(job[key]), 0);
  const count = (state: JobSummary['state']): number => jobs.filter((job) => job.state === state).length;
  const unfinished = jobs.filter(({ endedAt }) => endedAt === null);
  const scope = grid.partial ? `Of the latest ${countOf(jobs.length, 'job')}` : 'In the last 24 hours';
  const tally = [
    `${countOf(count('done'), 'job')} done`,
    count('cancelled') > 0 && `${formatCount(count('cancelled'))} cancelled`,
    `${countOf(sum('done'), 'record')} processed`,
    sum('rejected') > 0 && `${formatCount(sum('rejected'))} rejected`,
  ];
  const detail = `${scope}: ${tally.filter(Boolean).join(', ')}.`;

  const left = `${countOf(unfinished.length, 'job')} ${unfinished.length === 1 ? 'is' : 'are'} not done yet`;
  if (count('failed') > 0) {
    const headline = `${countOf(count('failed'), 'job')} failed${unfinished.length > 0 ? `, and ${left}` : ''}`;
    return { tone: 'bad', headline, detail };
  }
  if (unfinished.length > 0) {
    const longestMs = Math.max(...unfinished.map(({ remainingMs }) => remainingMs ?? Infinity));
    const forecast = longestMs < Infinity ? ` About ${formatSpan(longestMs)} to go.` : '';
    return { tone: count('running') > 0 ? 'busy' : 'warn', headline: left, detail: detail + forecast };
  }
  if (grid.anyUnfinished) return { tone: 'warn', headline: 'Some work is not done yet', detail };
  if (jobs.length === 0)
    return { tone: 'plain', headline: 'Nothing to do', detail: 'No job has run in the last 24 hours.' };
  if (count('done') === 0) return { tone: 'plain', headline: 'Nothing is running', detail };
  const headline = grid.partial
    ? 'The latest work is done'
    : count('cancelled') > 0
      ? 'The work is done, but for what was cancelled'
      : 'All the work is done';
  const lastEnd = Math.max(...jobs.map(({ endedAt }) => endedAt!));
  return { tone: 'good', headline, detail: `${detail} The last ended ${formatMoment(lastEnd)}.` };
}
