// Readers of days, times, dates and time zones, in the forms that people write.
import { dayMs, minutesPerDay, weekdayNames } from './calendar.ts';
import type { DateRange } from './rules.ts';
import { suggest } from './suggest.ts';
import { refuse, textOf } from './values.ts';

const namedDays = new Map([
  ...['daily', 'everyday', 'all', '*'].map((name) => [name, 'mon-sun'] as const),
  ...['weekday', 'weekdays'].map((name) => [name, 'mon-fri'] as const),
  ...['weekend', 'weekends'].map((name) => [name, 'sat-sun'] as const),
]);

/** A range may wrap around the week, as "fri-mon" does. */
export function readDays(value: unknown): number[] {
  if (textOf(value).toLowerCase() === 'none') return [];
  const problem = 'does not name days. Write them like "mon-fri", "sat, sun", "weekends" or "daily".';
  const parts = textOf(value)
    .toLowerCase()
    .replace('every day', 'daily')
    .replaceAll(/\s*(?:[-–—]|\.\.|\b(?:to|through|thru)\b)\s*/g, '-')
    .split(/(?:[\s,;&+/]|\band\b)+/)
    .filter(Boolean);
  if (parts.length === 0) refuse(value, problem);
  return parts.flatMap((part) => {
    const ends = (namedDays.get(part) ?? part).split('-').map(weekdayNamed);
    if (ends.length > 2 || ends.includes(-1)) refuse(value, problem);
    const [first, last] = [ends[0]!, ends.at(-1)!];
    return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, step) => (first + step) % 7);
  });
}

function weekdayNamed(word: string): number {
  const stem = word.replace(/s?\.?$/, '');
  return stem.length < 2 ? -1 : weekdayNames.findIndex((name) => name.toLowerCase().startsWith(stem));
}

/** TOML's own dates and times arrive as Temporal values, which print in the ISO form. */
function isoTextOf(value: unknown): string {
  return value instanceof Temporal.PlainDate || value instanceof Temporal.PlainTime ? value.toString() : textOf(value);
}

/** Minutes after midnight, up to a whole day for "24:00". */
export function readTime(value: unknown): number {
  const text = isoTextOf(value).toLowerCase().replace('noon', '12pm').replace('midnight', '12am');
  const [, hours, minutes, half] = /^(\d\d?)(?:[:.h]([0-5]\d)(?::00)?)?\s?(?:([ap])\.?m\.?)?$/.exec(text) ?? [];
  const [hour, minute] = [Number(hours), Number(minutes ?? 0)];
  if (half && hour >= 1 && hour <= 12) return ((hour % 12) + (half === 'p' ? 12 : 0)) * 60 + minute;
  if (!half && minutes && hour * 60 + minute <= minutesPerDay) return hour * 60 + minute;
  return refuse(value, 'is not a time of day in hours and minutes. Write it like "18:00" or "6pm".');
}

export function readDates(value: unknown): DateRange {
  const [, first, last] =
    /^(\d{4}-\d\d-\d\d)(?:\s*(?:\.\.|to|[-–—/])\s*(\d{4}-\d\d-\d\d))?$/.exec(isoTextOf(value)) ??
    refuse(value, 'is not a date. Write year, month and day, like "2030-12-24" or "2030-12-24..2030-12-26".');
  const [firstDay, lastDay] = [dayOf(first!), dayOf(last ?? first!)];
  return firstDay <= lastDay
    ? { firstDay, lastDay }
    : refuse(value, 'ends before it starts. Put the earlier date first.');
}

function dayOf(date: string): number {
  const ms = Date.parse(date);
  if (!Number.isNaN(ms) && new Date(ms).toISOString().startsWith(date)) return ms / dayMs;
  return refuse(date, 'is not in the calendar. Write the year, then the month, then the day.');
}

/** Offsets and short names such as EST are refused: they would be an hour out for half the year. */
export function readTimezone(value: unknown): string | undefined {
  const name = textOf(value);
  if (name.toLowerCase() === 'local') return undefined;
  try {
    if (/^(utc|[a-z]+\/[\w/+-]+)$/i.test(name)) return new Temporal.ZonedDateTime(0n, name).timeZoneId;
  } catch {
    // Refused below, with a suggestion.
  }
  const meant = name.length > 4 ? suggest(name, Intl.supportedValuesOf('timeZone')) : undefined;
  const remedy = meant ? `Did you mean "${meant}"?` : 'Name a region and a city, like "Europe/Tirane", or "UTC".';
  return refuse(value, `is not a known time zone. ${remedy}`);
}
