import { listAudit } from '../../store/audit.ts';
import { sumUsage } from '../../store/usage.ts';
import { formatMetrics, readActivity, summariseFleet, summariseTeams } from '../../views/index.ts';
import type { Handlers } from '../handlers.ts';
import { order } from '../orders.ts';
import { describeApi } from '../openapi.ts';

let description: ReturnType<typeof describeApi> | undefined;

export const operationHandlers = {
  getOverview: ({ overviews, reader }) => overviews.describe(reader),
  listRecentContributions: ({ overviews, reader }) => overviews.contributions(reader),
  getFleet: ({ writer, reader }) => summariseFleet(writer.grid, reader),
  pauseFleet: ({ body: { paused }, ...call }) =>
    order(call, paused ? 'pause grid' : 'resume grid', '', (grid) => grid.fleet.membership.setAllPaused(paused)),
  getActivity: ({ writer, params }) => readActivity(writer.grid, params.span),
  listAudit: ({ writer, params: { before = Number.MAX_SAFE_INTEGER, limit = 100 } }) =>
    listAudit(writer.store.db, before, limit),
  async getMetrics({ writer, disk, chores, reader }) {
    const sums = {
      disk: reader.team === undefined ? await disk.recent() : undefined,
      teams: await summariseTeams(writer.grid, reader, await chores.teams.recent()),
      usage: await sumUsage(writer.store.db),
    };
    return Buffer.from(formatMetrics(writer.grid, reader, sums));
  },
  getAuthority: ({ authorityPem }) => Buffer.from(authorityPem),
  getOpenApi: () => (description ??= describeApi()),
} satisfies Partial<Handlers>;
