// Every HTTP route, with who may use it. The client and the server are both typed from this table.
// A token goes in `Authorization: Bearer`. A refusal is `{ "error": "cause and remedy" }`.
import type * as z from 'zod';
import { backupRoutes } from './routes/backup.ts';
import { blobRoutes } from './routes/blobs.ts';
import { diskRoutes } from './routes/disk.ts';
import { fileRoutes } from './routes/files.ts';
import { fleetRoutes } from './routes/fleet.ts';
import { draftRoutes } from './routes/drafts.ts';
import { forecastRoutes } from './routes/forecasts.ts';
import { jobRoutes } from './routes/jobs.ts';
import { operationRoutes } from './routes/operations.ts';
import { overviewRoutes } from './routes/overview.ts';
import { scheduleRoutes } from './routes/schedules.ts';
import { teamRoutes } from './routes/teams.ts';
import { tokenRoutes } from './routes/tokens.ts';
import { webRoutes } from './routes/web.ts';

export { blobPartBytes } from './routes/blobs.ts';
export type { DiskUse } from './routes/disk.ts';
export { type Change, type PoolPreview, ReturnsPerPc } from './routes/forecasts.ts';
export { JobFilter } from './routes/jobs.ts';
export type { Advice, Overview } from './routes/overview.ts';
export type { Caller, Route } from './routes/route.ts';

export const api = {
  ...backupRoutes,
  ...blobRoutes,
  ...diskRoutes,
  ...teamRoutes,
  ...fileRoutes,
  ...fleetRoutes,
  ...draftRoutes,
  ...forecastRoutes,
  ...jobRoutes,
  ...operationRoutes,
  ...overviewRoutes,
  ...scheduleRoutes,
  ...tokenRoutes,
  ...webRoutes,
} as const;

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
