// A plan is a job, with the jobs inside it, as it is submitted.
import * as z from 'zod';
import { limits } from './limits.ts';
import { Count, Id, Name, Pool, Task } from './tasks.ts';

const MB = 2 ** 20;
const dayMs = 86_400_000;

/** A child inherits each of these that it does not set. */
export const JobOptions = z.object({
  pool: Pool.nullable(),
  priority: z.int().min(-1000).max(1000),
  retries: Count.max(limits.retries),
  retryDelayMs: Count.max(30 * dayMs),
  timeoutMs: Count.min(1).max(20 * dayMs),
  memoryBytes: Count.min(64 * MB, 'must be at least 64MB').max(2 ** 40),
  network: z.boolean(),
  concurrency: Count.min(1).max(limits.concurrency),
  maxRejects: Count,
  /** The part of a map's records, from 0 to 1, to run again on another PC. */
  verify: z.number().min(0).max(1),
  /** What becomes of a workflow once it has ended. A number deletes it after that many milliseconds. */
  retain: z.union([z.enum(['keep', 'archive']), Count]),
});
export type JobOptions = z.infer<typeof JobOptions>;

export const defaultJobOptions: JobOptions = {
  pool: null,
  priority: 0,
  retries: 2,
  retryDelayMs: 0,
  timeoutMs: 600_000,
  memoryBytes: 512 * MB,
  network: false,
  concurrency: 1,
  maxRejects: 1000,
  verify: 0,
  retain: 'keep',
};

export const ReadOptions = z.object({
  format: z.enum(['csv', 'tsv', 'jsonl', 'text']).optional(),
  encoding: Name.optional(),
  delimiter: z.string().length(1).optional(),
  skipRows: Count.optional(),
  header: z.boolean().optional(),
});
export type ReadOptions = z.infer<typeof ReadOptions>;

/** One JSON value as text, so that it passes through the coordinator unparsed, with its large integers whole. */
const JsonText = z
  .string()
  .max(limits.recordBytes, 'must be 16MB at most: send more as a file or as the records of a map')
  .refine((text) => !text.includes('\n'), 'must be JSON on one line');

export const Input = z.discriminatedUnion('from', [
  /** The submitter sends blocks to the map's id. */
  z.object({ from: z.literal('upload') }),
  /** The results of the map before it in a chain, or the items of an array that the step before it gave. */
  z.object({ from: z.literal('previous') }),
  z.object({ from: z.literal('list'), records: z.array(JsonText).max(limits.blockRecords) }),
  /** A file in a folder that the admin has opened to the coordinator. */
  z.object({ from: z.literal('server'), path: z.string().min(1).max(4096), read: ReadOptions }),
]);
export type Input = z.infer<typeof Input>;

/** A number points into the submission's `tasks`. In a step's answer, a string names an export of its module. */
const TaskRef = z.union([Count, Name]);

const common = {
  /** Chosen by the submitter for a root, so that a resent submit is known, and for a map that it uploads to. */
  id: Id.optional(),
  name: Name.optional(),
  key: Name.optional(),
  delayMs: Count.max(366 * dayMs).optional(),
  options: JobOptions.partial().optional(),
};

const leaves = [
  z.object({ kind: z.literal('call'), task: TaskRef, args: z.array(JsonText).max(1000), ...common }),
  z.object({ kind: z.literal('map'), task: TaskRef, input: Input, ...common }),
  z.object({ kind: z.literal('iterator'), task: TaskRef, state: JsonText, ...common }),
] as const;
const Branch = z.object({ kind: z.enum(['group', 'chain']), ...common });

export type Plan = z.infer<(typeof leaves)[number]> | (z.infer<typeof Branch> & { jobs: Plan[] });

function planOfDepth(depth: number): z.ZodType<Plan> {
  const child = z.lazy(() =>
    depth > 1 ? planOfDepth(depth - 1) : z.never(`must not nest more than ${limits.workflowDepth} deep`),
  );
  return z.discriminatedUnion('kind', [...leaves, Branch.extend({ jobs: z.array(child).max(limits.jobsPerSubmit) })]);
}
export const Plan = planOfDepth(limits.workflowDepth);

export const Submission = z.object({
  tasks: z.array(Task).max(limits.jobsPerSubmit),
  plans: z.array(Plan).max(limits.jobsPerSubmit),
});
export type Submission = z.infer<typeof Submission>;

/** What an iterator's step returns: new state and children, `{}` to wait for a child, or null to stop. */
export const StepAnswer = z
  .strictObject({ state: JsonText.optional(), jobs: z.array(Plan).max(limits.jobsPerSubmit).optional() })
  .nullable();
export type StepAnswer = z.infer<typeof StepAnswer>;
