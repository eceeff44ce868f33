import { dayMs, formatDate, formatTime, formatWeekday, minuteMs, minutesPerDay, weekdayOf } from './calendar.ts';

/** What the clocks of a time zone show at one moment. */
export interface WallClock {
  day: number;
  minute: number;
  offsetMs: number;
  /** When they are next put forward or back, since 1970. */
  shiftsAt: number;
}

/** A zone's offset over a stretch of time. Asking Temporal costs far more than a whole verdict. */
const offsets = new Map<string, { since: number; shiftsAt: number; offsetMs: number }>();

/** Undefined for a time zone that is not known. */
export function wallClock(timezone: string, epochMs: number): WallClock | undefined {
  let known = offsets.get(timezone);
  if (!known || epochMs < known.since || epochMs >= known.shiftsAt) {
    try {
      const zoned = Temporal.Instant.fromEpochMilliseconds(Math.floor(epochMs)).toZonedDateTimeISO(timezone);
      const shiftsAt = zoned.getTimeZoneTransition('next')?.epochMilliseconds ?? Infinity;
      known = { since: epochMs, shiftsAt, offsetMs: zoned.offsetNanoseconds / 1e6 };
    } catch {
      return undefined;
    }
    if (offsets.size >= 1000) offsets.clear();
    offsets.set(timezone, known);
  }
  const { offsetMs, shiftsAt } = known;
  const day = Math.floor((epochMs + offsetMs) / dayMs);
  return { day, minute: Math.floor((epochMs + offsetMs - day * dayMs) / minuteMs), offsetMs, shiftsAt };
}

/** When the clock reaches a later minute of the same day, or is put forward or back, whichever comes first. */
export function reachesAt(clock: WallClock, minute: number): number {
  return Math.min(clock.day * dayMs + minute * minuteMs - clock.offsetMs, clock.shiftsAt);
}

/** "18:00" for today, "Mon 18:00" within the week, and the date beyond it. */
export function formatMoment(moment: WallClock, now: WallClock): string {
  const time = formatTime(moment.minute);
  if (moment.day === now.day) return time;
  return `${moment.day - now.day < 7 ? formatWeekday(weekdayOf(moment.day)) : formatDate(moment.day)} ${time}`;
}

/** UTC stands in for a PC's zone that is not known. */
export function knownZone(timezone: string | undefined): string {
  return timezone !== undefined && (offsets.has(timezone) || wallClock(timezone, 0)) ? timezone : 'UTC';
}

/** From midnight before Monday. */
export function minuteOfWeek(timezone: string, epochMs: number): number {
  const { day, minute } = wallClock(knownZone(timezone), epochMs)!;
  return weekdayOf(day) * minutesPerDay + minute;
}

/** How far one known zone's clocks are ahead of another's. */
export function minutesAhead(timezone: string, other: string, epochMs: number): number {
  if (timezone === other) return 0;
  return (wallClock(timezone, epochMs)!.offsetMs - wallClock(other, epochMs)!.offsetMs) / minuteMs;
}
