// A runner holds a stranger's code, so nothing that it says is taken on trust.
import * as z from 'zod';
import { Count, limits, TaskErrorSchema } from '@idlegrid/protocol';
import type { Report } from '../runner/wire.ts';

const lease = z.string();
const amount = z.number().nonnegative();

export const ReportSchema: z.ZodType<Report> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('loaded') }),
  z.object({ type: z.literal('unstartable'), lease: lease.optional(), error: TaskErrorSchema }),
  z.object({ type: z.literal(['broken', 'threw']), lease, error: TaskErrorSchema }),
  z.object({ type: z.literal('dying'), error: TaskErrorSchema }),
  z.object({
    type: z.literal('outcomes'),
    lease,
    workedMs: amount.max(Number.MAX_SAFE_INTEGER),
    running: z.array(Count).max(limits.concurrency),
    nextBegins: z.boolean().optional(),
    lingers: z.boolean().optional(),
    hasLeftovers: z.boolean().optional(),
  }),
  z.object({ type: z.literal('extend'), lease, index: Count, ms: amount }),
  z.object({ type: z.literal('checkpoint'), lease, index: Count }),
  z.object({ type: z.literal('progress'), lease, done: amount, total: z.number().positive() }),
  z.object({ type: z.literal('log'), lease: lease.optional(), text: z.string().max(limits.logMessageLength) }),
  z.object({ type: z.literal('pull'), pull: Count, job: z.string(), from: Count }),
  z.object({ type: z.literal('read'), lease }),
  z.object({
    type: z.literal('output'),
    lease,
    index: Count,
    path: z.string().min(1).max(limits.pathBytes).optional(),
    bytes: Count.max(limits.recordFileBytes).optional(),
  }),
  z.object({ type: z.literal('more') }),
  z.object({ type: z.literal('leaving'), isDiskFull: z.boolean() }),
  z.object({ type: z.literal('found'), programs: z.array(z.string()) }),
  z.object({
    type: z.literal('probed'),
    read: z.array(z.string()),
    sawVariable: z.boolean(),
    reachedOutside: z.boolean().optional(),
    refused: z.array(z.string()).optional(),
  }),
]);
