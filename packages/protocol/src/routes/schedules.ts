import * as z from 'zod';
import { limits } from '../limits.ts';
import { Plan } from '../plans.ts';
import { ScheduleSummary } from '../reports.ts';
import { Name, Task } from '../tasks.ts';
import { named, ordered, submitters, viewers, type Route } from './route.ts';

export const scheduleRoutes = {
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
    params: named.extend(ordered),
  },
} as const satisfies Record<string, Route>;
