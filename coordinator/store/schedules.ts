import type { Body } from '@idlegrid/protocol';
import type { Db, ScheduleRow } from './tables.ts';

export interface Schedule extends Omit<ScheduleRow, 'definition' | 'pools' | 'isStopped'> {
  isStopped: boolean;
  pools: string[];
  definition: Body<'putSchedule'>;
}

export async function listSchedules(db: Db): Promise<Schedule[]> {
  const rows = await db.selectFrom('schedules').selectAll().orderBy('team').orderBy('name').execute();
  return rows.map((row) => ({
    ...row,
    isStopped: row.isStopped === 1,
    pools: JSON.parse(row.pools) as string[],
    definition: JSON.parse(row.definition) as Schedule['definition'],
  }));
}

export async function replaceSchedule(db: Db, schedule: Schedule): Promise<void> {
  await db.deleteFrom('schedules').where('team', '=', schedule.team).where('name', '=', schedule.name).execute();
  await db
    .insertInto('schedules')
    .values({
      ...schedule,
      isStopped: schedule.isStopped ? 1 : 0,
      pools: JSON.stringify(schedule.pools),
      definition: JSON.stringify(schedule.definition),
    })
    .execute();
}

export async function recordFiring(db: Db, { team, name, nextAt, lastAt, lastJob }: Schedule): Promise<void> {
  await db
    .updateTable('schedules')
    .set({ nextAt, lastAt, lastJob })
    .where('team', '=', team)
    .where('name', '=', name)
    .execute();
}

export async function stopSchedules(db: Db, token: string): Promise<void> {
  await db.updateTable('schedules').set({ isStopped: 1, nextAt: null }).where('token', '=', token).execute();
}

export async function deleteSchedule(db: Db, { team, name }: Schedule): Promise<void> {
  await db.deleteFrom('firings').where('team', '=', team).where('schedule', '=', name).execute();
  await db.deleteFrom('schedules').where('team', '=', team).where('name', '=', name).execute();
}
