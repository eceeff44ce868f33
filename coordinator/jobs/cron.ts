// When a schedule fires. The library reads the pattern on a plain clock; daylight saving is decided here:
// a time of day fires once, even where the clock shows it twice or skips it, and a pattern for every hour keeps its pace.
import { messageOf } from '@idlegrid/basics';
import { Refusal } from '@idlegrid/protocol';
import { Cron, CronPattern } from 'croner';

export function nextFiring(pattern: string, timezone: string, afterMs: number): number | null {
  const zoned = clockOf(timezone);
  const { cron, everyHour } = readPattern(pattern);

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

/** The last firing that is not after `untilMs`. `firstMs` is one that is known. It halves the span, which may hold millions. */
export function lastFiring(pattern: string, timezone: string, firstMs: number, untilMs: number): number {
  let [last, noneAfterMs] = [firstMs, untilMs];
  for (let probeMs = firstMs; last < noneAfterMs; probeMs = Math.floor((last + noneAfterMs) / 2)) {
    const next = nextFiring(pattern, timezone, probeMs) ?? Infinity;
    if (next <= untilMs) last = next;
    else noneAfterMs = probeMs;
  }
  return last;
}

function clockOf(timezone: string): (ms: number) => Temporal.ZonedDateTime {
  const zoned = (ms: number): Temporal.ZonedDateTime =>
    Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(timezone);
  try {
    zoned(0);
  } catch {
    throw new Refusal(400, `"${timezone}" is not a time zone. Use a name like Europe/Tirane or UTC.`);
  }
  return zoned;
}

function readPattern(pattern: string): { cron: Cron; everyHour: boolean } {
  try {
    if (pattern.includes(':')) throw new Error('it looks like a time'); // The library would take it for a date.
    return { cron: new Cron(pattern, { utcOffset: 0 }), everyHour: new CronPattern(pattern).hour.every(Boolean) };
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, '');
    const fields = '[second] minute hour day month weekday, like "30 2 * * mon-fri" or "*/15 * * * *"';
    throw new Refusal(400, `"${pattern}" is not a cron pattern: ${cause}. Write ${fields}.`);
  }
}
