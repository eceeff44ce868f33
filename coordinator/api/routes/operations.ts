import { readActivity } from '../../scheduler/activity.ts';
import { onPauseFleet } from '../../scheduler/controls.ts';
import { summariseFleet } from '../../scheduler/fleet.ts';
import { listAudit } from '../../store/audit.ts';
import { order, type Handlers } from '../handlers.ts';
import { formatMetrics } from '../metrics.ts';
import { describeApi } from '../openapi.ts';

let description: ReturnType<typeof describeApi> | undefined;

export const operationHandlers = {
  getFleet: ({ scheduler }) => summariseFleet(scheduler.grid),
  pauseFleet: ({ body: { paused }, ...call }) =>
    order(call, paused ? 'pause grid' : 'resume grid', '', (grid) => onPauseFleet(grid, paused)),
  getActivity: ({ scheduler, params }) => readActivity(scheduler.grid, params.span),
  listAudit: ({ scheduler, params: { before = Number.MAX_SAFE_INTEGER, limit = 100 } }) =>
    listAudit(scheduler.store.db, before, limit),
  getMetrics: ({ scheduler }) => Buffer.from(formatMetrics(scheduler.grid)),
  getOpenApi: () => (description ??= describeApi()),
} satisfies Partial<Handlers>;
