import type { ScheduleSummary } from '@idlegrid/protocol';
import { requireOpenPaths } from '../../files/open-folders.ts';
import { findJobs } from '../../store/jobs.ts';
import type { Schedule } from '../../store/schedules.ts';
import { eventOf } from '../../views/index.ts';
import { describeTasks, ownerOf, type Grid } from '../../writer/index.ts';
import { tokenOf } from '../access.ts';
import type { Handlers } from '../handlers.ts';
import { orderOnce } from '../orders.ts';
import { claimToolkits } from './toolkits.ts';

export const scheduleHandlers = {
  listSchedules: ({ writer: { grid } }) => summarise(grid, [...grid.jobs.schedules.all()]),

  async putSchedule({ writer, files, caller, params, body, openFolders }) {
    await requireOpenPaths(body.plan, openFolders);
    await claimToolkits({ writer, files }, body.tasks);
    let schedule!: Readonly<Schedule>;
    const detail = `${params.name}, ${body.cron}: ${describeTasks(body.tasks)}`;
    await orderOnce(
      { writer, caller },
      { id: undefined, action: 'set schedule', detail },
      async function* ({ jobs }, done) {
        schedule = yield* jobs.schedules.set(params.name, body, ownerOf(tokenOf(caller)));
        done();
      },
    );
    return (await summarise(writer.grid, [schedule]))[0]!;
  },

  deleteSchedule: ({ params, ...call }) =>
    orderOnce(call, { id: params.order, action: 'remove schedule', detail: params.name }, ({ jobs }, done) => {
      jobs.schedules.remove(params.name);
      done();
    }),
} satisfies Partial<Handlers>;

async function summarise(grid: Grid, schedules: Schedule[]): Promise<ScheduleSummary[]> {
  const lastJobs = await findJobs(
    grid.batch.db,
    schedules.flatMap(({ lastJob }) => lastJob ?? []),
  );
  const states = new Map(lastJobs.map((job) => [job.id, eventOf(grid, job, grid.jobs.unfinished.get(job.id)).state]));
  return schedules.map(({ name, definition: { cron, timezone, overlap, catchUp }, nextAt, lastAt, lastJob }) => {
    const lastState = states.get(lastJob ?? '') ?? null;
    return { name, cron, timezone, overlap, catchUp, nextAt, lastAt, lastJob, lastState } as ScheduleSummary;
  });
}
