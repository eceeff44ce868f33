// Working on a policy's text before it is applied. A null pool stands for [default].
import * as z from 'zod';
import { limits } from '../limits.ts';
import { Count, Name } from '../tasks.ts';
import { admins, viewers, type Route } from './route.ts';

const text = z.string().max(limits.policyBytes);
/** A stroke can cut a pool's 100 windows into more pieces, which the coordinator joins again. */
const mostPieces = 200;

export const Cores = z.union([z.object({ percent: z.number().min(0).max(100) }), z.object({ fixed: Count })]);

/** Days count from 0 for Monday. Where `toMinute` is the smaller, the window closes on the next day. */
const Times = z.object({ days: z.array(Count.max(6)).max(7), fromMinute: Count.max(1439), toMinute: Count.max(1440) });
export const Window = Times.extend({ idleAfterMs: Count.optional(), cores: Cores.optional() });

export const draftRoutes = {
  checkPolicy: {
    method: 'POST',
    path: '/api/policy/check',
    summary: "A policy's first mistake or, where it has none, what in it no PC would follow. It changes nothing",
    callers: viewers,
    // A text that is too long is a mistake like any other. The limit on every request's size bounds it.
    body: z.object({ text: z.string() }),
    reply: z.object({
      mistake: z.object({ line: Count.nullable(), message: z.string() }).nullable(),
      warnings: z.array(z.string()),
    }),
  },
  editWindows: {
    method: 'POST',
    path: '/api/policy/windows',
    summary:
      "A policy's text in which a pool has the week that these windows mean, or with `only` just at those times; null windows means those of [default]. It changes nothing",
    callers: admins,
    body: z.object({
      text,
      pool: Name.nullable(),
      windows: z.array(Window).max(mostPieces).nullable(),
      only: z.array(Times).max(mostPieces).optional(),
    }),
    reply: z.object({ text: z.string() }),
  },
  mergePolicies: {
    method: 'POST',
    path: '/api/policy/merge',
    summary: 'The changes from version `base` to `text`, made on top of version `onto`. It changes nothing',
    callers: admins,
    body: z.object({ text, base: Count, onto: Count }),
    /** `clashes` names what both changed in different ways. There, the reply follows `text`. */
    reply: z.object({ text: z.string(), clashes: z.array(z.string()) }),
  },
} as const satisfies Record<string, Route>;
