// What the webhook is told. A chat has more readers than a job, so nothing that a task produced is in it.
import { countOf, formatDuration } from '@idlegrid/basics';
import { resultCountOf } from '../../store/jobs.ts';
import type { FailureCode, Job } from '../../writer/index.ts';

export interface Notice {
  event: 'job.ended' | 'job.failed' | 'fleet.silent';
  /** One line. `quote` makes a user's words harmless in the receiver's markup. */
  text: (quote: (words: string) => string) => string;
  job?: object;
}

/** An error's message may quote a record, so the cause is told in these words. */
const causesByCode: Record<Exclude<FailureCode, 'task'>, string> = {
  unstartable: 'its task could not start',
  'every-record': 'every record that was tried failed',
  rejections: 'too many records were rejected',
  shortfall: 'a map in it rejected records that the next step needs',
  input: 'its input could not be read',
  output: 'its output could not be written',
  upload: 'its submitter went away during the upload',
  'lost-file': 'the coordinator has lost one of its files',
  delivery: 'its work could not be sent to a PC',
  step: "an iterator's step gave a wrong answer",
  'cancelled-part': 'a part of it was cancelled',
  'unmet-needs': 'no PC has what it needs',
};

const causesByName = new Map([
  ['Timeout', 'its task ran out of time'],
  ['OutOfMemory', 'its task ran out of memory'],
  ['ScratchFull', 'its task filled its scratch space'],
  ['DiskFull', 'its task filled its space on the disk'],
  ['Crash', 'its task crashed'],
  ['CommandFailed', 'its command failed'],
  ['GridError', 'the grid could not run it'],
]);

function causeOf({ failedFor, error }: Job): string {
  if (failedFor && failedFor !== 'task') return causesByCode[failedFor];
  const name = error?.name ?? '';
  const known = causesByName.get(name);
  return known ?? `its task threw ${/^(Type|Range|Reference|Syntax)Error$/.test(name) ? `a ${name}` : 'an error'}`;
}

export function jobNotice(job: Job): Notice {
  const { id, name, kind, state, total, results: withResults, skipped, rejected } = job;
  const results = resultCountOf(job);
  const cause = state === 'failed' ? causeOf(job) : undefined;
  const counts = `${countOf(results, 'result')} and ${countOf(rejected, 'rejection')} from ${countOf(total, 'record')}`;
  const ending = cause
    ? `failed, because ${cause}: ${counts}. "idlegrid job ${id}" shows the error.`
    : `is ${state}: ${counts}.`;
  return {
    event: state === 'failed' ? 'job.failed' : 'job.ended',
    text: (quote) => `Idlegrid job ${quote(name)} (${id}) ${ending}`,
    job: {
      id,
      name,
      team: job.team,
      schedule: job.schedule ?? undefined,
      kind,
      state,
      total,
      results,
      withResults,
      skipped,
      rejected,
      cause,
    },
  };
}

export function silenceNotice(silentMs: number): Notice {
  return { event: 'fleet.silent', text: () => `No Idlegrid agent has been connected for ${formatDuration(silentMs)}.` };
}
