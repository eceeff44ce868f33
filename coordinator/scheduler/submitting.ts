// Turns plans into jobs. Everything is checked before anything changes, so a submit is taken whole or not at all.
import { formatCount, formatSize, sha256 } from '@idlegrid/basics';
import {
  blobsOf,
  defaultJobOptions,
  limits,
  pack,
  Refusal,
  type JobOptions,
  type Plan,
  type Submission,
  type Task,
  type TokenSummary,
} from '@idlegrid/protocol';
import { findBlobSizes } from '../store/blobs.ts';
import { placeOf } from '../store/changes.ts';
import { optionsText } from '../store/job-options.ts';
import { findUsedIds } from '../store/jobs.ts';
import type { Db } from '../store/tables.ts';
import { signatureOf } from '../store/tokens.ts';
import type { Grid, Surroundings } from './grid.ts';
import { addList } from './input.ts';
import { count, register, start } from './lifecycle.ts';
import { liveJob, withAncestors, type Job } from './model.ts';

const argumentsKeptBytes = 256;
const auditAgainAfterMs = 3_600_000;

/** Who adds the jobs, and what their plans' task references mean. */
export interface Origin {
  submitter: string;
  taskOf(reference: number | string): Task | undefined;
  /** Only a submitter who is present can upload. */
  mayUpload: boolean;
}

export function originOf(submitter: string, tasks: Task[], mayUpload: boolean): Origin {
  return {
    submitter,
    mayUpload,
    taskOf: (reference) => (typeof reference === 'number' ? tasks[reference] : undefined),
  };
}

export async function onSubmit(grid: Grid, { tasks, plans }: Submission, token: TokenSummary): Promise<string[]> {
  const origin = originOf(token.name, tasks, true);
  const isNew = await newIdsAmong(
    grid,
    plans.flatMap(({ id }) => id ?? []),
  );
  const fresh = plans.filter(({ id }) => id === undefined || isNew.has(id));
  const innerIds = checkPlans(fresh, origin, { room: limits.unfinishedJobs - grid.jobs.size });
  if ((await newIdsAmong(grid, innerIds)).size < innerIds.length)
    throw new Refusal(409, 'A job inside this one has an id that is in use.');
  if (fresh.length > 0) {
    requireDiskSpace(grid.surroundings);
    await checkBlobs(grid.db, tasks);
  }
  const lastSeq = grid.lastSeq;

  const add = jobMaker(grid, origin);
  const ids = plans.map((plan) => {
    if (plan.id !== undefined && !isNew.has(plan.id)) return plan.id;
    return ((plan.key === undefined ? undefined : grid.jobsByKey.get(plan.key)) ?? add(plan, undefined)).id;
  });
  const which = ids.length === 1 ? `job ${ids[0]}` : `${formatCount(ids.length)} jobs, from ${ids[0]}`;
  const [who, code] = [signatureOf(token), describeTasks(tasks)];
  // An application may submit calls all day, and the audit log is never cut.
  const isRepeat =
    fresh.every(({ kind }) => kind === 'call') &&
    grid.nowMs - (grid.auditedMs.get(who + code) ?? -Infinity) < auditAgainAfterMs;
  if (grid.lastSeq > lastSeq && !isRepeat) {
    grid.auditedMs.set(who + code, grid.nowMs);
    grid.audit(who, 'submit', `${which}: ${code}`);
  }
  return ids;
}

/** Names code by its hash, so that the audit log says exactly what ran. */
export function describeTasks(tasks: Task[]): string {
  const each = tasks.map((task) => (task.kind === 'module' ? `code ${task.code.hash}` : `program ${task.command}`));
  return [...new Set(each)].join(', ');
}

export function requireDiskSpace(surroundings: Surroundings): void {
  const shortage = surroundings.diskShortage();
  if (shortage) throw new Refusal(507, shortage);
}

async function newIdsAmong(grid: Grid, ids: string[]): Promise<Set<string>> {
  const used = await findUsedIds(grid.db, ids);
  for (const { id } of grid.batch.changes.jobs) used.add(id);
  return new Set(ids.filter((id) => !used.has(id)));
}

export async function checkBlobs(db: Db, tasks: Task[]): Promise<void> {
  const blobs = tasks.flatMap(blobsOf);
  const sizes = await findBlobSizes(db, [...new Set(blobs.map(({ hash }) => hash))]);
  const missing = blobs.find(({ hash, bytes }) => sizes.get(hash) !== bytes);
  if (missing)
    throw new Refusal(412, `The code or file ${missing.hash} is not on the coordinator. Upload it, then submit again.`);
}

/** Refuses plans that could not run. Returns the ids that were chosen for jobs inside them. */
export function checkPlans(plans: Plan[], origin: Origin, space: { room: number; within?: Job }): string[] {
  const ids = new Set<string>();
  const innerIds: string[] = [];
  let jobs = 0;
  const check = (plan: Plan, depth: number, hasPrevious: boolean, inherited: JobOptions): void => {
    const options = plan.options ? { ...inherited, ...plan.options } : inherited;
    if (options.verify > 0 && options.network) {
      refuse(
        '--verify cannot be used with --network: it would repeat what the task does there, and answers may change.',
      );
    }
    if (++jobs > limits.jobsPerSubmit)
      refuse(`One submit may hold ${formatCount(limits.jobsPerSubmit)} jobs. Use an iterator or a map for more.`);
    if (depth >= limits.workflowDepth) refuse(`A workflow may nest ${limits.workflowDepth} deep. Flatten it.`);
    if (depth > 0 && plan.key !== undefined)
      refuse('Only the job that is submitted can have a key. Move the key to the outermost job.');
    if (plan.id !== undefined) {
      if (!origin.mayUpload || ids.has(plan.id)) refuse(`The job id ${plan.id} cannot be used here.`);
      ids.add(plan.id);
      if (depth > 0) innerIds.push(plan.id);
    }
    if ('jobs' in plan) {
      plan.jobs.forEach((child, place) =>
        check(child, depth + 1, hasPrevious || (plan.kind === 'chain' && place > 0), options),
      );
    } else {
      checkLeaf(plan, origin, hasPrevious);
    }
  };
  for (const plan of plans)
    check(
      plan,
      space.within ? [...withAncestors(space.within)].length : 0,
      false,
      space.within?.options ?? defaultJobOptions,
    );
  if (jobs > space.room) {
    throw new Refusal(
      429,
      `The grid holds at most ${formatCount(limits.unfinishedJobs)} unfinished jobs. Wait for some to end, or use an iterator.`,
    );
  }
  return innerIds;
}

function checkLeaf(plan: Exclude<Plan, { jobs: Plan[] }>, origin: Origin, hasPrevious: boolean): void {
  const task = origin.taskOf(plan.task) ?? refuse(`There is no task ${plan.task} here.`);
  if (plan.kind !== 'map') {
    if (task.kind === 'program') refuse('A program can only be the task of a map.');
    const bytes = (plan.kind === 'call' ? plan.args : [plan.state]).reduce(
      (sum, text) => sum + Buffer.byteLength(text),
      0,
    );
    if (bytes > limits.recordBytes)
      refuse(
        `A call's arguments may be ${formatSize(limits.recordBytes)}. Send more as a file, or as the records of a map.`,
      );
  } else if (plan.input.from === 'previous' && !hasPrevious) {
    refuse('A map with no input must follow another job in a chain.');
  } else if (plan.input.from === 'upload' && !origin.mayUpload) {
    refuse(
      "Nobody will be there to upload this map's input. Give it an array, or a file in a folder that is open to the coordinator.",
    );
  } else if (
    plan.input.from === 'list' &&
    plan.input.records.some((text) => Buffer.byteLength(text) > limits.recordBytes)
  ) {
    refuse(`A record may be ${formatSize(limits.recordBytes)}.`);
  }
}

function refuse(message: string): never {
  throw new Refusal(400, message);
}

const taskHashes = new WeakMap<Task, string>();

/** Gives the function that adds a checked plan, as a root or as a child of an iterator, and starts it. */
export function jobMaker(grid: Grid, origin: Origin): (plan: Plan, iterator: Job | undefined) => Job {
  const sharedOptions = new Map<string, JobOptions>();
  const optionsOf = (inherited: JobOptions, own: Plan['options']): JobOptions =>
    own
      ? sharedOptions.getOrInsertComputed(optionsText(inherited) + JSON.stringify(own), () => ({
          ...inherited,
          ...own,
        }))
      : inherited;

  const add = (plan: Plan, up: Job | undefined, previous: number | null): Job => {
    const task = 'task' in plan ? origin.taskOf(plan.task) : undefined;
    const taskHash = task && taskHashes.getOrInsertComputed(task, () => sha256(JSON.stringify(task)).slice(0, 32));
    const seq = ++grid.lastSeq;
    const job = liveJob(
      {
        seq,
        id: plan.id ?? grid.surroundings.newId(),
        root: up?.root ?? seq,
        parent: up?.seq ?? null,
        previous,
        kind: plan.kind,
        state: 'pending',
        paused: up?.paused ?? false,
        name: plan.name ?? (task?.kind === 'module' ? task.export : plan.kind),
        key: plan.key ?? null,
        submitter: origin.submitter,
        task: taskHash ?? null,
        options: optionsOf(up?.options ?? defaultJobOptions, plan.options),
        delayMs: plan.delayMs ?? 0,
        notBefore: 0,
        input: null,
        inputBytes: 0,
        iteration: null,
        verification: null,
        total: 0,
        results: 0,
        skipped: 0,
        rejected: 0,
        openInputs: 0,
        logBytes: 0,
        error: null,
        createdAt: grid.now,
        endedAt: null,
        expiresAt: null,
      },
      up,
      task,
    );
    if (task) grid.batch.changes.tasks.set(taskHash!, task);
    grid.save(job);

    if ('jobs' in plan) {
      let before = previous;
      for (const child of plan.jobs) {
        const { seq: added } = add(child, job, before);
        if (plan.kind === 'chain') before = added;
      }
    } else if (plan.kind === 'call') {
      saveArguments(grid, job, plan.args);
      count(grid, job, { total: 1 });
    } else if (plan.kind === 'iterator') {
      job.iteration = { answered: 0, phase: 'resting', stepDue: true, stateHash: sha256(plan.state) };
      saveArguments(grid, job, [plan.state]);
      count(grid, job, { openInputs: 1 });
    } else {
      const { input } = plan;
      job.input = { source: input.from === 'list' ? { from: 'list' } : input, layout: null, blocks: 0, whole: false };
      if (job.options.verify > 0) job.verification = { confirmed: 0, wrong: [], unrepeatable: false };
      count(grid, job, { openInputs: 1 });
      if (input.from === 'list') addList(grid, job, input.records);
    }
    register(grid, job);
    return job;
  };

  return (plan, iterator) => {
    const job = add(plan, iterator, null);
    start(grid, job);
    return job;
  };
}

export function saveArguments(grid: Grid, job: Job, args: string[]): void {
  const data = pack(`[1,[${args.join(',')}]]\n`);
  job.inputBytes = data.length;
  job.arguments = data.length <= argumentsKeptBytes ? data : undefined;
  grid.batch.changes.blocks.set(placeOf(job.seq, 0), { job: job.seq, first: 0, count: 1, data });
}
