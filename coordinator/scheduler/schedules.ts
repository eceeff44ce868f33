// A firing and the job that it makes are committed together, so each happens once.
import { formatCount, GridError } from '@idlegrid/basics';
import { limits, Refusal } from '@idlegrid/protocol';
import { deleteSchedule, recordFiring, replaceSchedule, type Schedule } from '../store/schedules.ts';
import { nextFiring } from './cron.ts';
import type { Grid } from './grid.ts';
import { checkBlobs, checkPlans, jobMaker, originOf, requireDiskSpace } from './submitting.ts';

/** A firing that is later than this was missed: the coordinator was down. */
const missedAfterMs = 5000;
const smallCorrectionMs = 86_400_000;

export async function onSchedule(
  grid: Grid,
  name: string,
  definition: Schedule['definition'],
  submitter: string,
): Promise<Schedule> {
  const earlier = grid.schedules.get(name);
  if (!earlier && grid.schedules.size >= limits.schedules) {
    throw new Refusal(429, `A grid may have ${formatCount(limits.schedules)} schedules. Remove one first.`);
  }
  const { cron, timezone, plan, tasks } = definition;
  const next = nextFiring(cron, timezone, grid.now);
  if (next === null) throw new Refusal(400, `"${cron}" never fires. Check its day and month.`);
  checkPlans([plan], originOf(submitter, tasks, false), { room: Infinity });
  await checkBlobs(grid.db, tasks);

  // An application that declares its schedules at each start must not lose a firing that is due.
  const sameTimes = earlier?.definition.cron === cron && earlier.definition.timezone === timezone;
  const last = { lastAt: earlier?.lastAt ?? null, lastJob: earlier?.lastJob ?? null };
  const schedule = { name, definition, submitter, nextAt: sameTimes ? earlier.nextAt : next, ...last };
  grid.schedules.set(name, schedule);
  grid.batch.changes.statements.push((db) => replaceSchedule(db, schedule));
  return schedule;
}

export function onUnschedule(grid: Grid, name: string): void {
  if (!grid.schedules.delete(name))
    throw new Refusal(404, `There is no schedule named ${name}. "idlegrid schedule list" shows them.`);
  grid.batch.changes.statements.push((db) => deleteSchedule(db, name));
}

/**
 * A clock that is put back a little must repeat no firing. But one that was far ahead, and has been corrected,
 * must not leave a schedule waiting for that future.
 */
function dropFiringsFromTheFuture(grid: Grid): void {
  for (const schedule of grid.schedules.values()) {
    const { cron, timezone } = schedule.definition;
    if ((schedule.nextAt ?? 0) <= (nextFiring(cron, timezone, grid.now + smallCorrectionMs) ?? Infinity)) continue;
    schedule.nextAt = nextFiring(cron, timezone, grid.now);
    grid.batch.changes.statements.push((db) => recordFiring(db, schedule));
  }
}

export function fireSchedules(grid: Grid): void {
  if (grid.now < grid.schedulesSeenAt) dropFiringsFromTheFuture(grid);
  grid.schedulesSeenAt = grid.now;
  for (const schedule of grid.schedules.values()) {
    if (schedule.nextAt === null || schedule.nextAt > grid.now) continue;
    const { cron, timezone, overlap, catchUp } = schedule.definition;
    const missed = grid.now - schedule.nextAt > missedAfterMs;
    const overlaps = schedule.lastJob !== null && grid.jobs.has(schedule.lastJob);
    if (overlaps && !overlap)
      grid.surroundings.log.warn({ schedule: schedule.name }, 'firing skipped: the last job is unfinished');
    else if ((catchUp || !missed) && !fire(grid, schedule)) continue;
    schedule.nextAt = nextFiring(cron, timezone, grid.now);
    grid.batch.changes.statements.push((db) => recordFiring(db, schedule));
  }
}

const putOff = new WeakSet<Schedule>();

/** Where the grid can take no job just now, the firing stays due. */
function fire(grid: Grid, schedule: Schedule): boolean {
  const { plan, tasks } = schedule.definition;
  const origin = originOf(schedule.submitter, tasks, false);
  try {
    requireDiskSpace(grid.surroundings);
    checkPlans([plan], origin, { room: limits.unfinishedJobs - grid.jobs.size });
  } catch (error) {
    if (!(error instanceof GridError)) throw error;
    if (!putOff.has(schedule))
      grid.surroundings.log.error({ schedule: schedule.name }, `firing put off: ${error.message}`);
    putOff.add(schedule);
    return false;
  }
  putOff.delete(schedule);
  const holder = plan.key === undefined ? undefined : grid.jobsByKey.get(plan.key);
  schedule.lastJob = (holder ?? jobMaker(grid, origin)({ name: schedule.name, ...plan }, undefined)).id;
  schedule.lastAt = grid.now;
  return true;
}
