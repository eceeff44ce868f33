// Working on a policy's text before it is applied. A null pool stands for [default].
import * as z from 'zod';
import { limits } from '../limits.ts';
import { Count } from '../tasks.ts';
import { admins, viewers, type Route } from './route.ts';

const text = z.string().max(limits.policyBytes);

export const draftRoutes = {
  checkPolicy: {
    method: 'POST',
    path: '/api/policy/check',
    summary: "A policy's first mistake or, where it has none, what in it no PC would follow. It changes nothing",
    callers: viewers,
    body: z.object({ text }),
    reply: z.object({
      mistake: z.object({ line: Count.nullable(), message: z.string() }).nullable(),
      warnings: z.array(z.string()),
    }),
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
