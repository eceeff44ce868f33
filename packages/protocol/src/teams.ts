// A team is those who may see a job.
import * as z from 'zod';

/** It has no capitals, so that "Payroll" and "payroll" cannot become two teams. */
export const Team = z
  .string()
  .regex(
    /^[\p{Ll}\p{Lo}\p{N}][\p{Ll}\p{Lo}\p{M}\p{N}_.-]{0,63}$/u,
    'must be up to 64 small letters, digits, _, . or -',
  );

/** The team of admins' own jobs, and of all that a grid held before it had teams. */
export const defaultTeam = 'default';

/** Keys, schedules and orders are named by their team, so another may use the same name. */
export function nameWithin(team: string, name: string): string {
  return `${team} ${name}`;
}
