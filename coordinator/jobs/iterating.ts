// An iterator's steps are its records. Each answer's state and children are committed together.
import { GridError, holdsMoreValuesThan, sha256 } from '@idlegrid/basics';
import { describeIssue, limits, StepAnswer, type Plan, type Task } from '@idlegrid/protocol';
import type { Inputs } from './inputs.ts';
import { gridError, type IteratorJob } from './job.ts';
import type { Lifecycle } from './lifecycle.ts';
import { JobMaker } from './making.ts';
import { checkPlans, flatten, type Origin } from './plans.ts';
import type { JobTable } from './table.ts';

export class Iterating {
  readonly #table: JobTable;
  readonly #lifecycle: Lifecycle;
  readonly #inputs: Inputs;

  constructor(table: JobTable, lifecycle: Lifecycle, inputs: Inputs) {
    this.#table = table;
    this.#lifecycle = lifecycle;
    this.#inputs = inputs;
  }

  onAnswer(job: IteratorJob, line: Buffer): void {
    const answered = job.iteration.answered + 1;
    try {
      const next = this.#follow(job, readAnswer(line));
      this.#table.change(job, { iteration: { ...job.iteration, ...next, answered } });
    } catch (error) {
      if (!(error instanceof GridError)) throw error;
      this.#lifecycle.fail(job, gridError(`Step ${answered} of iterator "${job.name}" went wrong. ${error.message}`));
    }
  }

  #follow(job: IteratorJob, answer: StepAnswer): Partial<IteratorJob['iteration']> {
    const { stepDue, stateHash } = job.iteration;
    if (answer === null) {
      this.#table.count(job, { openInputs: -1 });
      return { phase: 'exhausted' };
    }
    const { state, jobs = [] } = answer;
    if (state === undefined && jobs.length === 0) {
      if (job.children.size > 0 || stepDue) return { phase: 'resting' };
      throw new GridError(
        'It returned {} to wait for a child, but none is running. Return null when there is no more to do.',
      );
    }
    if (state === undefined || sha256(state) === stateHash) {
      throw new GridError(
        'It did not change its state, so it would repeat itself for ever. Return a new state, {} or null.',
      );
    }
    this.#addChildren(job, jobs);
    this.#inputs.setArguments(job, [state]);
    return { phase: 'resting', stateHash: sha256(state), stepDue: stepDue || jobs.length === 0 };
  }

  /** An answer comes from a PC, so its jobs get no code and no permission that the submitter did not give. */
  #addChildren(job: IteratorJob, plans: Plan[]): void {
    const origin = originOfChildren(job);
    // An iterator is the way to stay under the grid's limit on unfinished jobs, and bounds its children itself.
    checkPlans(plans, origin, { room: 2 * limits.unfinishedJobs - this.#table.byId.size, within: job });
    const all = flatten(plans);
    if (!job.options.network && all.some((plan) => plan.options?.network === true)) {
      throw new GridError('Its children cannot use the network unless the iterator itself is given it.');
    }
    if (all.some((plan) => plan.kind === 'map' && plan.input.from === 'server')) {
      throw new GridError("A step runs on a PC, so it cannot name the coordinator's files. Give its map an array.");
    }
    const maker = new JobMaker(this.#table, this.#inputs, origin, all.length);
    for (const plan of plans) this.#lifecycle.start(maker.add(plan, job));
  }
}

function readAnswer(line: Buffer): StepAnswer {
  if (holdsMoreValuesThan(limits.requestValues, line)) {
    throw new GridError('Its answer is too large. Return fewer jobs in each step.');
  }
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

function originOfChildren({ submitter, definition }: IteratorJob): Origin {
  const tasks = new Map<string, Task>();
  return {
    submitter,
    mayUpload: false,
    taskOf: (name) =>
      typeof name === 'string' && definition.kind === 'module'
        ? tasks.getOrInsertComputed(name, () => ({ ...definition, export: name }))
        : undefined,
  };
}
