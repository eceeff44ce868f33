// What the rules say of a day and a minute as a wall clock shows them. No time zone comes into it.
import { type DateRange, isNone, type Rules, type Window } from './rules.ts';

export const minuteMs = 60_000;
export const minutesPerDay = 1440;
export const dayMs = minutesPerDay * minuteMs;
export const weekdayNames = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];

/** Open, with the pool's own settings. */
export const anyTime: Window = { days: [0, 1, 2, 3, 4, 5, 6], fromMinute: 0, toMinute: minutesPerDay };

export type Opening = Window | 'closed' | 'blackout';

/** Day 0, the first of January 1970, was a Thursday. */
export function weekdayOf(day: number): number {
  return (((day + 3) % 7) + 7) % 7;
}

export function openingOn(rules: Rules, day: number, minute: number): Opening {
  if (includes(rules.blackouts, day)) return 'blackout';
  const window = windowOn(rules, weekdayOf(day), minute);
  if (window) return shuts(rules, window) ? 'closed' : window;
  return includes(rules.holidays, day) ? anyTime : 'closed';
}

/** A blackout beats a holiday. */
export function kindOfDate(rules: Rules, day: number): 'blackout' | 'holiday' | undefined {
  if (includes(rules.blackouts, day)) return 'blackout';
  return includes(rules.holidays, day) ? 'holiday' : undefined;
}

/** The window that counts at this time of an ordinary week. */
export function windowOn(rules: Rules, weekday: number, minute: number): Window | undefined {
  if (rules.windows.length === 0) return anyTime;
  return rules.windows.findLast(({ days, fromMinute, toMinute }) =>
    fromMinute < toMinute
      ? minute >= fromMinute && minute < toMinute && days.includes(weekday)
      : (minute >= fromMinute && days.includes(weekday)) || (minute < toMinute && days.includes((weekday + 6) % 7)),
  );
}

/** A window with no cores cuts a hole in the windows before it. */
function shuts(rules: Rules, window: Window): boolean {
  return window !== anyTime && isNone(window.cores ?? rules.cores);
}

/** The next minute of the day at which some window opens or closes, or else midnight. */
export function nextEdge(rules: Rules, minute: number): number {
  let next = minutesPerDay;
  for (const { fromMinute, toMinute } of rules.windows) {
    if (fromMinute > minute) next = Math.min(next, fromMinute);
    if (toMinute > minute) next = Math.min(next, toMinute);
  }
  return next;
}

function includes(ranges: DateRange[], day: number): boolean {
  return ranges.some(({ firstDay, lastDay }) => day >= firstDay && day <= lastDay);
}

export function formatTime(minute: number): string {
  return [Math.floor(minute / 60), minute % 60].map((part) => String(part).padStart(2, '0')).join(':');
}

export function formatDate(day: number): string {
  return new Date(day * dayMs).toISOString().slice(0, 10);
}

export function formatWeekday(weekday: number): string {
  return weekdayNames[weekday]!.slice(0, 3);
}
