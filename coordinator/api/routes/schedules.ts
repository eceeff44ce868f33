import type { Firing, ScheduleSummary } from '@idlegrid/protocol';
import { requireOpenPlaces } from '../../files/open-folders.ts';
import { listFirings } from '../../store/firings.ts';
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

  async putSchedule({ writer, files, caller, params, body, placesFor }) {
    requireOpenPlaces(body.plan, placesFor(ownerOf(tokenOf(caller))));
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

  runSchedule: ({ params: { name }, body, ...call }) =>
    orderOnce(
      call,
      { id: body.id, action: 'run schedule', detail: `${name}, as job ${body.id}` },
      async function* ({ jobs }, done) {
        yield* jobs.schedules.fireNow(name, body, call.caller.name);
        done();
      },
    ),

  async listFirings({ writer: { grid }, caller, params: { name, limit = 50 } }) {
    const { db } = grid.batch;
    const rows = await listFirings(db, grid.jobs.schedules.named(name), limit);
    const ids = rows.flatMap(({ job }) => job ?? []);
    const jobs = new Map((await findJobs(db, ids)).map((job) => [job.id, job]));
    return rows.map(({ at, until, date, askedBy, state, job: id, reason, ...ending }) => {
      // A retry changes a job after its end, so the row speaks only for one that has been deleted.
      const job = jobs.get(id ?? '');
      const { endedAt, results, rejected } = job ?? ending;
      const error = caller.role === 'view' ? undefined : job?.error?.message;
      const now = job ? eventOf(grid, job, grid.jobs.unfinished.get(job.id)).state : state;
      const isKept = job !== undefined;
      return {
        at,
        until,
        date,
        askedBy,
        state: now,
        job: id,
        isKept,
        endedAt,
        results,
        rejected,
        reason: error ?? reason,
      } as Firing;
    });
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
  return schedules.map((schedule) => {
    const { name, definition, nextAt, lastAt, lastJob } = schedule;
    const { cron, timezone, overlap, catchUp } = definition;
    const putOff = grid.jobs.schedules.whyPutOff(schedule) ?? null;
    const lastState = states.get(lastJob ?? '') ?? null;
    return { name, cron, timezone, overlap, catchUp, nextAt, lastAt, lastJob, lastState, putOff } as ScheduleSummary;
  });
}
