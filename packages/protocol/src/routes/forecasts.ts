// Looking at a policy before it is applied. In these routes a null pool stands for the agents that are in none.
import * as z from 'zod';
import { limits } from '../limits.ts';
import { Count, Pool } from '../tasks.ts';
import { Cores, Window } from './drafts.ts';
import { viewers, type Route } from './route.ts';

const text = z.string().max(limits.policyBytes);

/** Estimates, for a grid that always has work. `returnsToWork` is how often somebody comes back to a working PC. */
const Figures = z.object({ coreHours: z.number(), returnsToWork: z.number() });
/** Under the policy in force, and under the one that was given. */
const Change = z.object({ current: Figures, proposed: Figures });
export type Change = z.infer<typeof Change>;

const PoolPreview = z.object({
  pool: z.string().nullable(),
  agents: Count,
  /** How many of the week's 168 hours the history covers. The forecast is null until it covers all. */
  hoursKnown: Count,
  /** The 7 days from today, and the 52 weeks. */
  forecast: Change.extend({ year: Change }).nullable(),
  /** What the figures leave out, in sentences. */
  notes: z.array(z.string()),
});
export type PoolPreview = z.infer<typeof PoolPreview>;

/** How often a week the mean person may come back to a working PC. */
export const ReturnsPerPc = z.number('must be a number from 0 to 100, such as 0.5').min(0).max(100);

export const forecastRoutes = {
  describePolicy: {
    method: 'POST',
    path: '/api/policy/describe',
    summary: "Each pool's windows under a policy, and when that pool is really idle. It changes nothing",
    callers: viewers,
    body: z.object({ text }),
    reply: z.array(
      z.object({
        pool: z.string().nullable(),
        agents: Count,
        timezone: z.string().nullable(),
        /** With none, any time will do. */
        windows: z.array(Window),
        /** They are those of [default]. */
        inherited: z.boolean(),
        /** What a window gives that names none. */
        cores: Cores,
        /** Those of its largest PC. */
        coresPerPc: Count,
        /** The holidays and blackout dates among the 7 days from today, and the open hours of those 7 days. */
        dates: z.array(z.object({ date: z.string(), weekday: Count, kind: z.enum(['holiday', 'blackout']) })),
        hoursAhead: z.number(),
        /** For each hour of the week, the idle part of the pool's cores, or null where nothing is known yet. */
        idle: z.array(z.number().nullable()),
      }),
    ),
  },
  previewPolicy: {
    method: 'POST',
    path: '/api/policy/preview',
    summary: 'What a policy would gain or lose, estimated from idle history. It changes nothing',
    callers: viewers,
    body: z.object({ text }),
    reply: z.array(PoolPreview),
  },
  proposeWindows: {
    method: 'POST',
    path: '/api/policy/propose',
    summary: 'Windows for a pool, from its idle history; a null pool means [default]. It changes nothing',
    callers: viewers,
    body: z.object({
      pool: Pool.nullable(),
      returnsPerPc: ReturnsPerPc.default(1),
      /** The policy whose other settings they go with. By default, the one in force. */
      text: text.optional(),
    }),
    reply: z.object({
      /** The PCs, servers aside, that would keep these windows. */
      desks: Count,
      hoursKnown: Count,
      /** Its figures are for a week with no holiday or blackout date. It is null until a whole week is known. */
      proposal: Change.extend({
        windows: z.array(Window),
        timezone: z.string().nullable(),
        openHours: z.array(z.object({ days: z.string(), hours: z.string() })),
        notes: z.array(z.string()),
      }).nullable(),
    }),
  },
} as const satisfies Record<string, Route>;
