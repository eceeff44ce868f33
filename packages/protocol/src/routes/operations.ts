import * as z from 'zod';
import { Count } from '../tasks.ts';
import { admins, ordered, viewers, Whole, type Route } from './route.ts';

export const operationRoutes = {
  getFleet: {
    method: 'GET',
    path: '/api/fleet',
    summary: 'The grid at a glance',
    callers: viewers,
    reply: z.object({
      paused: z.boolean(),
      agents: z.object({ working: Count, ready: Count, waiting: Count, offline: Count }),
      unapproved: Count,
      slots: Count,
      coresAtWork: z.number(),
      recordsPerSecond: z.number(),
      unfinishedJobs: Count,
      /** What needs the admin on the coordinator itself, such as a disk that is nearly full. */
      warnings: z.array(z.string()),
      /** The PCs' warnings, one entry for each cause. `title` names a few of the agents and counts the rest. */
      troubles: z.array(z.object({ cause: z.string(), title: z.string(), agents: z.array(z.string()) })),
    }),
  },
  pauseFleet: {
    method: 'PUT',
    path: '/api/fleet',
    summary: 'Stop all work on every PC, or let it go on',
    callers: admins,
    params: z.object(ordered),
    body: z.object({ paused: z.boolean() }),
  },
  getActivity: {
    method: 'GET',
    path: '/api/activity',
    summary: 'Averages of the work done, in even steps up to now',
    callers: viewers,
    params: z.object({ span: z.enum(['day', 'week']) }),
    reply: z.array(z.object({ at: Count, coresAtWork: z.number(), recordsPerSecond: z.number() })),
  },
  listAudit: {
    method: 'GET',
    path: '/api/audit',
    summary: 'Who submitted what code and who changed what, newest first',
    callers: admins,
    params: z.object({ limit: Whole.min(1).max(1000).optional(), before: Whole.optional() }),
    reply: z.array(z.object({ number: Count, at: Count, who: z.string(), action: z.string(), detail: z.string() })),
  },
  getMetrics: {
    method: 'GET',
    path: '/metrics',
    summary: "Metrics in Prometheus's text format",
    callers: viewers,
    reply: 'bytes',
    mediaType: 'text/plain; version=0.0.4; charset=utf-8',
  },
  getAuthority: {
    method: 'GET',
    path: '/api/authority',
    summary: "The grid's certificate authority, as PEM. Check it against a link's pin before you trust it",
    callers: ['anyone'],
    reply: 'bytes',
    mediaType: 'application/x-pem-file',
  },
  getOpenApi: {
    method: 'GET',
    path: '/api/openapi.json',
    summary: 'This description',
    callers: viewers,
    reply: z.looseObject({ openapi: z.string() }),
  },
} as const satisfies Record<string, Route>;
