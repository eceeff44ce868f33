// An amendment is what a retry changes in a job, and in the unfinished jobs inside it. All that it leaves out stays.
import * as z from 'zod';
import { exactly, JobOptions } from './plans.ts';
import { Count, Name, Task } from './tasks.ts';

const [module, program, command] = Task.options;

export const TaskChange = exactly({
  runs: z
    .discriminatedUnion('kind', [
      /** Without `export`, each job keeps its own. A job that is amended alone may fall back on the default export. */
      exactly({
        kind: module.shape.kind,
        code: module.shape.code,
        exports: z.array(z.string()).max(10_000),
        export: Name.optional(),
      }),
      exactly(program.pick({ kind: true, command: true }).shape),
      exactly(command.pick({ kind: true, words: true }).shape),
    ])
    .optional(),
  /** What listings call the new code. */
  name: Name.optional(),
  /** Each file, folder and param replaces the one of its name. A folder is replaced whole. */
  files: module.shape.files.unwrap().optional(),
  params: module.shape.params.unwrap().optional(),
  /** These replace those of their kind: `conda`, `npm`, or any other. New code always replaces `npm`. */
  toolkits: module.shape.toolkits,
  timezone: Name.optional(),
});
export type TaskChange = z.infer<typeof TaskChange>;

export const Amendment = exactly({
  task: TaskChange.optional(),
  options: exactly(JobOptions.partial().shape).optional(),
});
export type Amendment = z.infer<typeof Amendment>;

/** A job's task as it was submitted, which is number 1, or as a retry changed it. */
export const Version = z.object({
  number: Count,
  name: z.string(),
  changed: z.array(z.enum(['code', 'files', 'params', 'toolkits', 'timezone'])),
  at: Count,
  by: z.string(),
  /** How many outcomes it made. */
  records: Count,
  /** For a map: the indexes of those records, in order. Past 10,000 ranges, the rest are only counted. */
  ranges: z.array(z.object({ first: Count, count: Count })),
  omittedRanges: Count,
});
export type Version = z.infer<typeof Version>;
