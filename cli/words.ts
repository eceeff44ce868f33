// Counts, progress and errors, as the commands write them.
import { countOf, formatCount, formatDuration } from '@idlegrid/basics';
import { type JobDetail, type JobSummary, type TaskError } from '@idlegrid/protocol';

export function fractionOf({ done, total, totalIsFinal }: JobSummary): string {
  return `${formatCount(Math.floor(done))}/${formatCount(total)}${totalIsFinal ? '' : '+'}`;
}

/** It reads as a number of records, also where a generator gave several results for each. */
export function describeResults(results: number, records: number): string {
  return (results === records ? '' : `${formatCount(records)} with `) + countOf(results, 'result');
}

export function describePace({ state, recordsPerSecond: rate, agents, remainingMs, reason }: JobSummary): string {
  if (state !== 'running') return reason ? `${state}: ${reason}` : state;
  const parts = [
    rate > 0 && `${rate < 10 ? rate.toPrecision(2) : formatCount(rate)}/s`,
    countOf(agents, 'agent'),
    remainingMs !== null && `${formatDuration(Math.max(1000, remainingMs))} left`,
    reason,
  ];
  return parts.filter(Boolean).join(', ');
}

export function describeVerification({ verification }: JobSummary): string | undefined {
  if (!verification) return undefined;
  const { confirmed, wrongAgents, unrepeatable } = verification;
  return [
    `${countOf(confirmed, 'record')} confirmed on another PC.`,
    wrongAgents.length > 0 && `Wrong answers came from ${wrongAgents.join(', ')}, whose part was redone.`,
    unrepeatable && 'Checking stopped, because the task does not give the same answer twice.',
  ]
    .filter(Boolean)
    .join(' ');
}

export function describeInterruptions({
  count,
  held,
  lostMs,
  remedy,
}: NonNullable<JobDetail['interruptions']>): string {
  const times = countOf(count, 'time') + (held > 0 ? ` (${formatCount(held)} held)` : '');
  return `${times}, which cost ${lostMs > 0 ? `${formatDuration(lostMs)} of` : 'no'} work.${remedy ? ` ${remedy}` : ''}`;
}

export function describeError({ name, message, stack = '' }: TaskError): string {
  if (name === 'GridError') return message;
  return stack !== '' && stack.includes(message) ? stack : `${name}: ${message}\n${stack}`.trimEnd();
}
