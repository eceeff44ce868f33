// Is last night's work done?
import { countOf, formatCount, formatDuration } from '@idlegrid/basics';
import { describeWork, type Advice, type JobSummary, type Overview } from '@idlegrid/protocol';
import type { Day } from './day.ts';

export interface Facts {
  day: Day;
  advice: Advice[];
  recent: JobSummary[];
  /** Why no PC can work at all, as the start of a sentence. */
  standstill: string | undefined;
}

type Verdict = Pick<Overview, 'tone' | 'headline'>;

export function verdictOn(facts: Facts): Pick<Overview, 'tone' | 'headline' | 'detail'> {
  return { ...(onTrouble(facts) ?? onWork(facts)), detail: tallyOf(facts.day) + forecastOf(facts) };
}

function onTrouble({ day, standstill }: Facts): Verdict | undefined {
  const { failed, allRejected } = day;
  const isStuck = standstill !== undefined && unfinishedIn(day) > 0;
  const clauses = [
    failed.count > 0 && `${countOf(failed.count, 'job')} failed`,
    allRejected.count > 0 && `${countOf(allRejected.count, 'job')} rejected every record`,
  ].filter(Boolean);
  if (clauses.length === 0 && !isStuck) return undefined;
  const trouble = clauses.join(', ') || standstill!;
  return { tone: 'bad', headline: unfinishedIn(day) > 0 ? `${trouble}, and ${describeUnfinished(day)}` : trouble };
}

/** The tone is never better than that of the gravest advice. */
function onWork({ day, advice, standstill }: Facts): Verdict {
  const gravest = advice.find(({ tone }) => tone === 'bad' || tone === 'warn');
  if (unfinishedIn(day) > 0) {
    const tone = gravest?.tone === 'bad' ? 'bad' : day.running.count > 0 ? 'busy' : 'warn';
    return { tone, headline: describeUnfinished(day) };
  }
  const isAnyDone = day.done.count > 0;
  const state = isAnyDone ? 'The work is done' : day.cancelled.count > 0 ? 'Nothing is running' : 'Nothing to do';
  if (gravest) {
    const rejected = `${countOf(day.rejected, 'record')} ${day.rejected === 1 ? 'was' : 'were'} rejected`;
    const but =
      day.partlyRejected.count > 0
        ? rejected
        : (standstill?.replace(/^./, (first) => first.toLowerCase()) ?? 'something needs a look');
    return { tone: gravest.tone, headline: `${state}, but ${but}` };
  }
  if (!isAnyDone) return { tone: 'plain', headline: state };
  return {
    tone: 'good',
    headline: day.cancelled.count > 0 ? `${state}, but for what was cancelled` : 'All the work is done',
  };
}

export function unfinishedIn({ running, standing }: Day): number {
  return running.count + standing.count;
}

function describeUnfinished(day: Day): string {
  return `${countOf(unfinishedIn(day), 'job')} ${unfinishedIn(day) === 1 ? 'is' : 'are'} not done yet`;
}

function tallyOf(day: Day): string {
  const { done, failed, cancelled, records, calls, rejected } = day;
  if (day.lastEndedAt === null && unfinishedIn(day) === 0) return 'No job has run in the last 24 hours.';
  const jobs = [
    `${countOf(done.count, 'job')} done`,
    failed.count > 0 && `${formatCount(failed.count)} failed`,
    cancelled.count > 0 && `${formatCount(cancelled.count)} cancelled`,
  ];
  const whose = unfinishedIn(day) > 0 ? 'With the unfinished jobs, ' : '';
  const work = `${whose}${describeWork(records, calls)} processed${rejected > 0 ? `, ${formatCount(rejected)} rejected` : ''}`;
  return `In the last 24 hours: ${jobs.filter(Boolean).join(', ')}.${records + calls > 0 ? ` ${work}.` : ''}`;
}

/** Only where every unfinished job knows its own time. */
function forecastOf({ day, recent }: Facts): string {
  const times = recent.flatMap(({ remainingMs }) => remainingMs ?? []);
  if (times.length === 0 || times.length < unfinishedIn(day)) return '';
  return ` About ${formatDuration(Math.max(1000, ...times))} to go.`;
}
