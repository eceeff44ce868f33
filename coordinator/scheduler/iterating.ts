// An iterator's steps are its records. Each answer's state and children are committed together.
import { GridError, holdsMoreValuesThan, messageOf, sha256 } from '@idlegrid/basics';
import { describeIssue, limits, StepAnswer, type Plan, type Task } from '@idlegrid/protocol';
import type { Grid } from './grid.ts';
import { count, fail, gridError } from './lifecycle.ts';
import type { Job } from './model.ts';
import { checkPlans, jobMaker, saveArguments, type Origin } from './submitting.ts';

export function onStepAnswer(grid: Grid, job: Job, line: Buffer): void {
  try {
    takeAnswer(grid, job, readAnswer(line));
  } catch (error) {
    if (!(error instanceof GridError)) throw error;
    fail(
      grid,
      job,
      gridError(`Step ${job.iteration!.answered + 1} of iterator "${job.name}" went wrong. ${messageOf(error)}`),
    );
  }
}

function readAnswer(line: Buffer): StepAnswer {
  if (holdsMoreValuesThan(limits.requestValues, line))
    throw new GridError('Its answer is too large. Return fewer jobs in each step.');
  let value: unknown;
  try {
    value = JSON.parse(line.toString());
  } catch {
    throw new GridError('Its answer is not JSON.');
  }
  const parsed = StepAnswer.safeParse(value, { abortEarly: true } as object); // Only the first issue is told.
  if (parsed.success) return parsed.data;
  throw new GridError(`A step must return { state, jobs }, {} or null (${describeIssue(parsed.error)}).`);
}

function takeAnswer(grid: Grid, job: Job, answer: StepAnswer): void {
  const iteration = job.iteration!;
  const { state, jobs = [] } = answer ?? {};
  const stateHash = state === undefined ? iteration.stateHash : sha256(state);

  if (answer === null) {
    iteration.phase = 'exhausted';
    count(grid, job, { openInputs: -1 });
  } else if (state === undefined && jobs.length === 0) {
    if (!job.children?.size && !iteration.stepDue) {
      throw new GridError(
        'It returned {} to wait for a child, but none is running. Return null when there is no more to do.',
      );
    }
    iteration.phase = 'resting';
  } else {
    if (stateHash === iteration.stateHash) {
      throw new GridError(
        'It did not change its state, so it would repeat itself for ever. Return a new state, {} or null.',
      );
    }
    const origin = originOf(job);
    // An iterator is the way to stay under the grid's limit on unfinished jobs, and bounds its children itself.
    checkPlans(jobs, origin, { room: 2 * limits.unfinishedJobs - grid.jobs.size, within: job });
    if (!job.options.network && anyAmong(jobs, (plan) => plan.options?.network === true)) {
      throw new GridError('Its children cannot use the network unless the iterator itself is given it.');
    }
    if (anyAmong(jobs, (plan) => plan.kind === 'map' && plan.input.from === 'server')) {
      throw new GridError("A step runs on a PC, so it cannot name the coordinator's files. Give its map an array.");
    }
    const add = jobMaker(grid, origin);
    for (const plan of jobs) add(plan, job);
    saveArguments(grid, job, [state!]);
    Object.assign(iteration, { phase: 'resting', stateHash, stepDue: iteration.stepDue || jobs.length === 0 });
  }
  iteration.answered++;
  grid.save(job);
  grid.batch.unsettled.add(job);
}

/** An answer comes from a PC, so its jobs get no code and no permission that the submitter did not give. */
function originOf({ submitter, definition }: Job): Origin {
  const tasks = new Map<string, Task>();
  return {
    submitter,
    mayUpload: false,
    taskOf: (name) =>
      typeof name === 'string' && definition?.kind === 'module'
        ? tasks.getOrInsertComputed(name, () => ({ ...definition, export: name }))
        : undefined,
  };
}

function anyAmong(plans: Plan[], test: (plan: Plan) => boolean): boolean {
  return plans.some((plan) => test(plan) || ('jobs' in plan && anyAmong(plan.jobs, test)));
}
