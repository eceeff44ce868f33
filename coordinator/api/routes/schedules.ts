import type { ScheduleSummary } from '@idlegrid/protocol';
import { requireOpenPaths } from '../../open-folders.ts';
import type { Grid } from '../../scheduler/grid.ts';
import { onSchedule, onUnschedule } from '../../scheduler/schedules.ts';
import { describeTasks } from '../../scheduler/submitting.ts';
import { eventOf } from '../../scheduler/summaries.ts';
import { findJobs } from '../../store/jobs.ts';
import type { Schedule } from '../../store/schedules.ts';
import { order, type Handlers } from '../handlers.ts';

export const scheduleHandlers = {
  listSchedules: ({ scheduler: { grid } }) => summarise(grid, [...grid.schedules.values()]),

  async putSchedule({ scheduler, caller, params, body, openFolders }) {
    await requireOpenPaths(body.plan, openFolders);
    const schedule = await order(
      { scheduler, caller },
      'set schedule',
      `${params.name}, ${body.cron}: ${describeTasks(body.tasks)}`,
      (grid) => onSchedule(grid, params.name, body, caller.name),
    );
    return (await summarise(scheduler.grid, [schedule]))[0]!;
  },

  deleteSchedule: ({ params, ...call }) =>
    order(call, 'remove schedule', params.name, (grid) => onUnschedule(grid, params.name)),
} satisfies Partial<Handlers>;

async function summarise(grid: Grid, schedules: Schedule[]): Promise<ScheduleSummary[]> {
  const lastJobs = await findJobs(
    grid.db,
    schedules.flatMap(({ lastJob }) => lastJob ?? []),
  );
  const states = new Map(lastJobs.map((job) => [job.id, eventOf(job, grid.jobs.get(job.id)).state]));
  return schedules.map(({ name, definition: { cron, timezone, overlap, catchUp }, nextAt, lastAt, lastJob }) => {
    const lastState = states.get(lastJob ?? '') ?? null;
    return { name, cron, timezone, overlap, catchUp, nextAt, lastAt, lastJob, lastState } as ScheduleSummary;
  });
}
