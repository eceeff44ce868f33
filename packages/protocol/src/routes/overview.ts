import * as z from 'zod';
import { Contribution, JobState, JobSummary, Tone } from '../reports.ts';
import { Count, Id } from '../tasks.ts';
import { viewers, type Route } from './route.ts';

/** Where to read more. */
const Subject = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('job'), id: Id }),
  z.object({ kind: z.literal('jobs'), state: JobState.optional(), rejected: z.boolean().optional() }),
  z.object({ kind: z.literal('schedule'), name: z.string(), team: z.string() }),
  z.object({ kind: z.literal('schedules') }),
  z.object({
    kind: z.literal('agents'),
    which: z.enum(['trouble', 'offline']).optional(),
    search: z.string().optional(),
  }),
  z.object({ kind: z.literal('pool'), name: z.string().nullable() }),
]);

export const Advice = z.object({ tone: Tone, title: z.string(), text: z.string(), subject: Subject.nullable() });
export type Advice = z.infer<typeof Advice>;

export const Overview = z.object({
  /** It is `good` only where no advice is `bad` or `warn`. */
  tone: Tone,
  headline: z.string(),
  detail: z.string(),
  /** Those that ended in the last 24 hours, and all that have not. The parts of workflows are not counted. */
  jobs: z.object({ done: Count, failed: Count, cancelled: Count, unfinished: Count }),
  /** What those jobs have finished, and how many of the records were rejected. */
  records: Count,
  calls: Count,
  rejected: Count,
  lastEndedAt: Count.nullable(),
  /** The gravest comes first. */
  advice: z.array(Advice),
  /** Up to 40 of those jobs, with what needs a look first. Where there are none, the last few of any age. */
  recent: z.array(JobSummary),
});
export type Overview = z.infer<typeof Overview>;

export const overviewRoutes = {
  getOverview: {
    method: 'GET',
    path: '/api/overview',
    summary: "Whether the last 24 hours' work is done, and what needs a look",
    callers: viewers,
    reply: Overview,
  },
  listRecentContributions: {
    method: 'GET',
    path: '/api/overview/agents',
    summary:
      "How much each agent computed of the overview's jobs. Where those are many, it counts the `largest` so many",
    callers: viewers,
    reply: z.object({ contributions: z.array(Contribution), largest: Count.nullable() }),
  },
} as const satisfies Record<string, Route>;
