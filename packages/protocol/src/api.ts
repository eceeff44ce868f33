// Every HTTP route, with who may use it. The client and the server are both typed from this table.
// A token goes in `Authorization: Bearer`. A refusal is `{ "error": "cause and remedy" }`.
import * as z from 'zod';
import { limits } from './limits.ts';
import { Plan, Submission } from './plans.ts';
import {
  AgentSummary,
  JobDetail,
  JobSummary,
  LogEntry,
  PolicyVersion,
  Rejection,
  Role,
  ScheduleSummary,
  TokenSummary,
} from './reports.ts';
import { Count, ErrorText, Hash, Id, LayoutSchema, Name, Pools, Secret, Task } from './tasks.ts';

/**
 * An `agent` link can only enrol. An `enrolled` agent has its own credential, and reads what is leased to it.
 * A `feeder` is the coordinator's own child, which uploads one file.
 */
export type Caller = Role | 'enrolled' | 'feeder';

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  summary: string;
  callers: readonly Caller[];
  /** The path's parameters; the others go in the query. */
  params?: z.ZodObject;
  body?: z.ZodType | 'bytes';
  reply?: z.ZodType | 'bytes';
}

const admins = ['admin'] as const;
const submitters = [...admins, 'submit'] as const;
const viewers = [...submitters, 'view'] as const;

const Whole = z.coerce.number<number>().int().nonnegative();
const job = z.object({ id: Id });
const named = z.object({ name: Name });

/** Code and files travel in parts of this size. */
export const blobPartBytes = 2 ** 20;

export const api = {
  whoAmI: {
    method: 'GET',
    path: '/api/me',
    summary: 'The token in use',
    callers: viewers,
    reply: z.object({ name: z.string(), role: Role, release: z.string() }),
  },

  findMissingBlobs: {
    method: 'POST',
    path: '/api/blobs/missing',
    summary: 'Which of these blobs must be uploaded',
    callers: submitters,
    body: z.object({ hashes: z.array(Hash).max(limits.filesPerTask + 1) }),
    reply: z.object({ hashes: z.array(Hash) }),
  },
  putBlobPart: {
    method: 'PUT',
    path: '/api/blobs/:hash/parts/:number',
    summary: 'Upload one part of a blob, counted from 0',
    callers: submitters,
    params: z.object({ hash: Hash, number: Whole.max(limits.fileBytes / blobPartBytes - 1) }),
    body: 'bytes',
  },
  sealBlob: {
    method: 'PUT',
    path: '/api/blobs/:hash',
    summary: 'Check an uploaded blob against its hash, and make it usable',
    callers: submitters,
    params: z.object({ hash: Hash }),
    body: z.object({ bytes: Count.max(limits.fileBytes) }),
  },
  getBlobPart: {
    method: 'GET',
    path: '/api/blobs/:hash/parts/:number',
    summary: 'Download one part of a blob that a lease needs',
    callers: ['enrolled'],
    params: z.object({ hash: Hash, number: Whole.max(limits.fileBytes / blobPartBytes - 1) }),
    reply: 'bytes',
  },

  submit: {
    method: 'POST',
    path: '/api/jobs',
    summary: 'Submit jobs, all or none. Where a key is in use, the id is that of the job which holds it',
    callers: submitters,
    body: Submission,
    reply: z.object({ ids: z.array(Id) }),
  },
  reportInput: {
    method: 'POST',
    path: '/api/jobs/:id/input',
    summary: "Say how a map's upload stands. Repeating `reading` or `open` keeps a slow upload alive",
    callers: [...submitters, 'feeder'],
    params: job,
    body: z.discriminatedUnion('state', [
      z.object({ state: z.literal('reading') }),
      z.object({ state: z.literal('open'), layout: LayoutSchema }),
      z.object({ state: z.literal('whole'), blocks: Count }),
      z.object({ state: z.literal('broken'), error: ErrorText }),
    ]),
  },
  putBlock: {
    method: 'PUT',
    path: '/api/jobs/:id/blocks/:number',
    summary: 'Upload packed record lines to an open input, in order from block 0. A block may be sent twice',
    callers: [...submitters, 'feeder'],
    params: job.extend({ number: Whole }),
    body: 'bytes',
  },
  listJobs: {
    method: 'GET',
    path: '/api/jobs',
    summary: 'Jobs that are not part of another, newest first',
    callers: viewers,
    params: z.object({ limit: Whole.min(1).max(1000).optional(), before: Id.optional() }),
    reply: z.array(JobSummary),
  },
  getJob: { method: 'GET', path: '/api/jobs/:id', summary: 'One job', callers: viewers, params: job, reply: JobDetail },
  controlJob: {
    method: 'POST',
    path: '/api/jobs/:id/control',
    summary: 'Cancel, pause, resume or retry a job, or change its priority',
    callers: submitters,
    params: job,
    body: z.discriminatedUnion('action', [
      z.object({ action: z.enum(['cancel', 'pause', 'resume', 'retry']) }),
      z.object({ action: z.literal('prioritise'), priority: z.int().min(-1000).max(1000) }),
    ]),
  },
  deleteJob: {
    method: 'DELETE',
    path: '/api/jobs/:id',
    summary: 'Delete an ended job with its records, outcomes and logs',
    callers: submitters,
    params: job,
  },
  getResult: {
    method: 'GET',
    path: '/api/jobs/:id/result',
    summary: "A done job's result as JSON. A map's is { job, results, skipped, rejected }",
    callers: submitters,
    params: job,
    reply: 'bytes',
  },
  getOutcomes: {
    method: 'GET',
    path: '/api/jobs/:id/outcomes',
    summary: "One frame of a done map's stored pieces, from a piece's first record. It is empty past the end",
    callers: [...submitters, 'enrolled'],
    params: job.extend({ from: Whole }),
    reply: 'bytes',
  },
  getRejections: {
    method: 'GET',
    path: '/api/jobs/:id/rejections',
    summary: 'The next rejected records, from an index. There are none past the last',
    callers: submitters,
    params: job.extend({ from: Whole }),
    reply: z.array(Rejection),
  },
  getLogs: {
    method: 'GET',
    path: '/api/jobs/:id/logs',
    summary: "What a job's tasks printed, and the stacks of its rejections",
    callers: submitters,
    params: job,
    reply: z.array(LogEntry),
  },

  listSchedules: {
    method: 'GET',
    path: '/api/schedules',
    summary: 'Every schedule',
    callers: viewers,
    reply: z.array(ScheduleSummary),
  },
  putSchedule: {
    method: 'PUT',
    path: '/api/schedules/:name',
    summary: 'Add or replace a schedule',
    callers: submitters,
    params: named,
    body: z.object({
      cron: Name,
      timezone: Name,
      overlap: z.boolean(),
      catchUp: z.boolean(),
      tasks: z.array(Task).max(limits.jobsPerSubmit),
      plan: Plan,
    }),
    reply: ScheduleSummary,
  },
  deleteSchedule: {
    method: 'DELETE',
    path: '/api/schedules/:name',
    summary: 'Remove a schedule. Its jobs stay',
    callers: submitters,
    params: named,
  },

  enrol: {
    method: 'POST',
    path: '/api/enrol',
    summary: 'Trade an agent link for a place in the grid. The PC makes its credential, so this can be repeated',
    callers: ['agent'],
    body: z.object({ name: Name, credential: Secret }),
    reply: z.object({ name: Name }),
  },
  listAgents: {
    method: 'GET',
    path: '/api/agents',
    summary: 'Every agent',
    callers: viewers,
    reply: z.array(AgentSummary),
  },
  controlAgent: {
    method: 'POST',
    path: '/api/agents/:name/control',
    summary: 'Pause, resume, approve or revoke an agent, or set its pools',
    callers: admins,
    params: named,
    body: z.discriminatedUnion('action', [
      z.object({ action: z.enum(['pause', 'resume', 'approve', 'revoke']) }),
      z.object({ action: z.literal('pools'), pools: Pools }),
    ]),
  },
  approveAgents: {
    method: 'POST',
    path: '/api/approvals',
    summary: 'Approve every agent that waits for it',
    callers: admins,
    reply: z.object({ names: z.array(z.string()) }),
  },

  createToken: {
    method: 'POST',
    path: '/api/tokens',
    summary: 'Make a link. Without `expiresInMs`, an agent link lasts 7 days and the others for ever',
    callers: admins,
    body: z.object({
      role: Role,
      name: Name.optional(),
      pools: Pools,
      many: z.boolean(),
      expiresInMs: Count.min(1)
        .max(3650 * 86_400_000)
        .optional(),
    }),
    reply: z.object({ id: Id, link: z.string() }),
  },
  listTokens: {
    method: 'GET',
    path: '/api/tokens',
    summary: 'Every token',
    callers: admins,
    reply: z.array(TokenSummary),
  },
  revokeToken: {
    method: 'DELETE',
    path: '/api/tokens/:id',
    summary: 'Revoke a token. Agents that it enrolled stay',
    callers: admins,
    params: z.object({ id: Id }),
  },

  getPolicy: {
    method: 'GET',
    path: '/api/policy',
    summary: 'The policy in force, or an earlier version. Version 0 is the built-in one',
    callers: viewers,
    params: z.object({ version: Whole.optional() }),
    reply: PolicyVersion,
  },
  listPolicies: {
    method: 'GET',
    path: '/api/policy/versions',
    summary: 'The versions of the policy, newest first',
    callers: viewers,
    reply: z.array(PolicyVersion.omit({ text: true })),
  },
  applyPolicy: {
    method: 'PUT',
    path: '/api/policy',
    summary: 'Put a policy in force. With `replaces`, only if that version still is',
    callers: admins,
    body: z.object({ text: z.string().max(limits.policyBytes), replaces: Count.optional() }),
    reply: PolicyVersion,
  },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof api;

type Part<Name extends RouteName, Key extends string> =
  (typeof api)[Name] extends Record<Key, infer Schema>
    ? Schema extends 'bytes'
      ? Buffer
      : z.output<Schema>
    : undefined;

export type Params<Name extends RouteName> = Part<Name, 'params'>;
export type Body<Name extends RouteName> = Part<Name, 'body'>;
export type Reply<Name extends RouteName> = Part<Name, 'reply'>;
