// What the grid keeps, and the clearing of it.
import * as z from 'zod';
import { JobSummary } from '../reports.ts';
import { Count } from '../tasks.ts';
import { JobFilter } from './jobs.ts';
import { admins, submitters, type Route } from './route.ts';

export const DiskUse = z.object({
  /** Bytes by kind. The first four are the database, and the rest the folder of files. */
  kinds: z.object({
    records: Count,
    logs: Count,
    code: Count,
    other: Count,
    inputs: Count,
    outputs: Count,
    toolkits: Count,
  }),
  /** What is free on the disk of each. PostgreSQL's cannot be seen. */
  free: z.object({ database: Count.nullable(), files: Count.nullable() }),
  jobs: Count,
  /** What becomes of a job that sets no `retain`. */
  retain: JobSummary.shape.options.shape.retain,
  largest: z.array(JobSummary),
  /** Why the space of deleted jobs is not back. */
  notes: z.array(z.string()),
});
export type DiskUse = z.infer<typeof DiskUse>;

export const diskRoutes = {
  getDiskUse: {
    method: 'GET',
    path: '/api/disk',
    summary: 'What uses the disk, by kind, and the largest jobs',
    callers: admins,
    reply: DiskUse,
  },
  getDiskNotes: {
    method: 'GET',
    path: '/api/disk/notes',
    summary: 'Why the space of deleted jobs is not back. There are no notes where it is',
    callers: submitters,
    reply: z.array(z.string()),
  },
  clearJobs: {
    method: 'POST',
    path: '/api/jobs/clear',
    summary:
      'Delete some thousands of the jobs that ended long enough ago. Ask again with `next` as `before`, until it is null',
    callers: submitters,
    // A misspelt or empty filter must not widen what is deleted.
    body: z.strictObject({
      ...JobFilter.shape,
      search: JobFilter.shape.search
        .unwrap()
        .regex(/[^\s\p{M}]/u, 'is empty, so it would match every job. Give a text, or leave it out')
        .optional(),
      olderThanMs: Count.min(1000, 'must be at least a second'),
      /** Whether jobs go too that have output files which nobody has fetched. */
      unfetched: z.boolean().optional(),
      dryRun: z.boolean().optional(),
      before: Count.optional(),
    }),
    /** `spared` counts the jobs that stay for their unfetched outputs. */
    reply: z.object({ jobs: Count, bytes: Count, spared: Count, next: Count.nullable() }),
  },
} as const satisfies Record<string, Route>;
