// A TIMESTAMP is an instant, but it travels as a time of day in the session's zone, and one autumn hour comes twice.
// So it is read and written at a fixed offset. The zone also decides what NOW() means, so other sessions keep the server's.
import type { Connection, RowDataPacket } from 'mysql2/promise';
import { GridError } from '@idlegrid/basics';
import { excerpt } from '../columns.ts';

const secondsInYear = 31_556_952;
const trailingOffset = /(?<=\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|[+-]\d\d(?::?\d\d)?)$/;
/** A date, or a function that reads the clock or takes a time apart. */
const mentionsTime =
  /\b(?:\d{4}-\d|(?:19|20)\d\d[01]\d[0-3]\d|current_(?:date|time)|localtime|(?:now|extract|cast|convert\w*|\w*(?:date|time|hour|day|week|month|quarter|year)\w*)\s*\()/i;

/** Gives the offset of the query's TIMESTAMP values: the zone's own where it has only one, and otherwise UTC's. */
export async function fixZoneForQuery(client: Connection, sql: string, column: string): Promise<string> {
  // Every January and July from 2000 to 2037.
  const seasons = Array.from({ length: 76 }, (_, half) => Math.round((30.04 + half / 2) * secondsInYear));
  const [offset, ...others] = new Set(await offsetsAt(client, seasons.map(String)));
  if (others.length === 0) return fixZone(client, offset!);
  if (!mentionsTime.test(sql)) return fixZone(client, '+00:00');
  throw new GridError(
    `The query returns the TIMESTAMP ${excerpt(column)}, which is exact only at a fixed offset, and it has dates that ` +
      "may mean the server's zone, whose offset changes. Add timezone=UTC to the URL to run it in UTC, or select " +
      "that column with CAST(… AS DATETIME) to get the server's time of day.",
  );
}

/** Takes the zone's present offset, so that NOW() in defaults and triggers stays what it was. */
export async function fixZoneForWriting(client: Connection): Promise<string> {
  const [offset] = await offsetsAt(client, ['UNIX_TIMESTAMP()']);
  await client.query('SET @usual_zone = @@time_zone');
  return fixZone(client, offset!);
}

/** MariaDB takes no offset in a time, so the statement applies it. A time without one is in the server's zone. */
export function instantPlaceholder(value: unknown, sessionOffset: string): string {
  if (typeof value !== 'string' || value.startsWith('0000')) return '?';
  const offset = trailingOffset.exec(value)?.[0];
  if (offset === undefined) return 'CONVERT_TZ(?, @usual_zone, @@time_zone)';
  return `CAST(? AS DATETIME(6)) + INTERVAL ${minutesOf(sessionOffset) - minutesOf(offset)} MINUTE`;
}

export function withoutOffset(time: string): string {
  return time.replace(trailingOffset, '');
}

async function fixZone(client: Connection, offset: string): Promise<string> {
  await client.query('SET time_zone = ?', [offset]);
  return offset;
}

/** The offset of the session's zone, like +01:00, at each moment in Unix seconds. */
async function offsetsAt(client: Connection, moments: string[]): Promise<string[]> {
  const shifts = moments.map(
    (at) => `TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(${at})) - CAST(${at} AS SIGNED)`,
  );
  const [[row]] = await client.query<RowDataPacket[][]>({ sql: `SELECT ${shifts.join()}`, rowsAsArray: true });
  return row!
    .map(Number)
    .map((seconds) => (seconds < 0 ? '-' : '+') + new Date(Math.abs(seconds) * 1000).toISOString().slice(11, 16));
}

function minutesOf(offset: string): number {
  const digits = offset.replace(/\D/g, '');
  return (offset.startsWith('-') ? -1 : 1) * (Number(digits.slice(0, 2)) * 60 + Number(digits.slice(2)));
}
