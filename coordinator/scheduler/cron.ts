// When a schedule fires. The library reads the pattern on a plain clock; daylight saving is decided here:
// a time of day fires once, even where the clock shows it twice or skips it, and a pattern for every hour keeps its pace.
import { Refusal } from '@idlegrid/protocol';
import { Cron } from 'croner';

export function nextFiring(pattern: string, timezone: string, afterMs: number): number | null {
  const { cron, zoned } = read(pattern, timezone);
  const fields = pattern.trim().split(/\s+/);
  const everyHour = fields[0] === '@hourly' || fields[fields.length > 5 ? 2 : 1] === '*';

  for (let fromMs = afterMs; ;) {
    const from = zoned(fromMs + 1);
    const offsetMs = from.offsetNanoseconds / 1e6;
    const wall = cron.nextRun(new Date(fromMs + offsetMs));
    if (!wall) return null;
    const firing = wall.getTime() - offsetMs;
    const change = from.getTimeZoneTransition('next');
    if (change && firing >= change.epochMilliseconds) {
      const skippedMs = change.offsetNanoseconds / 1e6 - offsetMs;
      if (!everyHour && firing < change.epochMilliseconds + skippedMs) return change.epochMilliseconds;
      fromMs = change.epochMilliseconds - 1;
    } else if (!everyHour && zoned(firing).toPlainDateTime().toZonedDateTime(timezone).epochMilliseconds < firing) {
      fromMs = firing;
    } else {
      return firing;
    }
  }
}

function read(pattern: string, timezone: string): { cron: Cron; zoned: (ms: number) => Temporal.ZonedDateTime } {
  const zoned = (ms: number): Temporal.ZonedDateTime =>
    Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(timezone);
  try {
    zoned(0);
  } catch {
    throw new Refusal(400, `"${timezone}" is not a time zone. Use a name like Europe/Tirane or UTC.`);
  }
  try {
    if (pattern.includes(':')) throw new Error('it looks like a time'); // The library would take it for a date.
    return { cron: new Cron(pattern, { utcOffset: 0 }), zoned };
  } catch {
    const fields = '[second] minute hour day month weekday, like "30 2 * * mon-fri"';
    throw new Refusal(400, `"${pattern}" is not a cron pattern. Write ${fields}.`);
  }
}
