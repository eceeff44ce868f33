import { countMinutes, minutesIn, unionOf, weekOf } from '@idlegrid/policy/week';
import type { Window } from '@idlegrid/policy/rules';

/** The hours of a usual week in which nearly every PC is idle, and no window is open. */
export function closedIdleHours(windows: Window[], idle: (number | null)[]): number {
  const hours = idle.map((share, hour) =>
    (share ?? 0) >= 0.9 ? minutesIn({ start: 60 * hour, end: 60 * hour + 60 }) : 0n,
  );
  return countMinutes(unionOf(hours) & ~unionOf(weekOf(windows).values())) / 60;
}
