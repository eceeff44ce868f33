// What the webhook is told. A chat has more readers than a job, so nothing that a task produced is in it.
import { countOf, formatDuration } from '@idlegrid/basics';
import type { TaskError } from '@idlegrid/protocol';
import type { Job } from '../../writer/index.ts';

export interface Notice {
  event: 'job.ended' | 'job.failed' | 'fleet.silent';
  /** One line. `quote` makes a user's words harmless in the receiver's markup. */
  text: (quote: (words: string) => string) => string;
  job?: object;
}

/** An error's message may quote a record, so it only chooses one of these. The first that matches counts. */
const causesByMessage: [RegExp, string][] = [
  [/^More than \S+ records were rejected/, 'too many records were rejected'],
  [/^Every record that was tried failed/, 'every record that was tried failed'],
  [/^The task could not start/, 'its task could not start'],
  [/^Its input could not be read/, 'its input could not be read'],
  [/^Its submitter went away/, 'its submitter went away during the upload'],
  [/^The file \w+ is missing from the coordinator/, 'the coordinator has lost one of its files'],
  [/^The map .* would get only a part of its input/, 'a map in it rejected records that the next step needs'],
  [/^Step \d+ of iterator/, "an iterator's step gave a wrong answer"],
  [/^Job .*, a part of this one, was cancelled/, 'a part of it was cancelled'],
];

const causesByName = new Map([
  ['Timeout', 'its task ran out of time'],
  ['OutOfMemory', 'its task ran out of memory'],
  ['ScratchFull', 'its task filled its scratch space'],
  ['DiskFull', 'its task filled its space on the disk'],
  ['Crash', 'its task crashed'],
  ['CommandFailed', 'its command failed'],
  ['GridError', 'the grid could not run it'],
]);

function causeOf({ name, message }: TaskError): string {
  const known = causesByMessage.find(([pattern]) => pattern.test(message))?.[1] ?? causesByName.get(name);
  return known ?? `its task threw ${/^(Type|Range|Reference|Syntax)Error$/.test(name) ? `a ${name}` : 'an error'}`;
}

export function jobNotice({ id, name, kind, state, total, results, skipped, rejected, error }: Job): Notice {
  const cause = state === 'failed' && error ? causeOf(error) : undefined;
  const counts = `${countOf(results, 'result')} and ${countOf(rejected, 'rejection')} from ${countOf(total, 'record')}`;
  const ending = cause
    ? `failed, because ${cause}: ${counts}. "idlegrid job ${id}" shows the error.`
    : `is ${state}: ${counts}.`;
  return {
    event: state === 'failed' ? 'job.failed' : 'job.ended',
    text: (quote) => `Idlegrid job ${quote(name)} (${id}) ${ending}`,
    job: { id, name, kind, state, total, results, skipped, rejected, cause },
  };
}

export function silenceNotice(silentMs: number): Notice {
  return { event: 'fleet.silent', text: () => `No Idlegrid agent has been connected for ${formatDuration(silentMs)}.` };
}
