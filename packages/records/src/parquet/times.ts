// Dates and times as text, written as PostgreSQL writes them, and read back. A Date would drop all below a millisecond.

const dayMs = 86_400_000;
const secondNanos = 1_000_000_000n;
export const dayNanos = 86_400n * secondNanos;
/** The calendar repeats after 400 years, so any year can be moved to where a Date works. */
const cycle = { years: 400, days: 146_097 };

function padded(number: number | bigint, digits = 2): string {
  return String(number).padStart(digits, '0');
}

/** Days count from 1970. */
export function dateText(days: number): string {
  const cycles = Math.floor(days / cycle.days);
  const date = new Date((days - cycles * cycle.days) * dayMs);
  const year = date.getUTCFullYear() + cycles * cycle.years;
  return `${year < 0 ? '-' : ''}${padded(Math.abs(year), 4)}-${padded(date.getUTCMonth() + 1)}-${padded(date.getUTCDate())}`;
}

export function timeText(nanos: bigint): string {
  if (nanos < 0n) return `-${timeText(-nanos)}`;
  const [seconds, rest] = [Number(nanos / secondNanos), Number(nanos % secondNanos)];
  const fraction = rest === 0 ? '' : `.${padded(rest, 9).replace(/0+$/, '')}`;
  return `${padded(Math.floor(seconds / 3600))}:${padded(Math.floor(seconds / 60) % 60)}:${padded(seconds % 60)}${fraction}`;
}

export function timestampText(nanos: bigint): string {
  const ofDay = ((nanos % dayNanos) + dayNanos) % dayNanos;
  return `${dateText(Number((nanos - ofDay) / dayNanos))} ${timeText(ofDay)}`;
}

/** Undefined, here and below, for text that is no such thing. */
export function daysOf(text: string): number | undefined {
  const match = /^([+-]?\d{4,9})-(\d\d)-(\d\d)$/.exec(text);
  if (!match) return undefined;
  const [year, month, day] = [Number(match[1]), Number(match[2]) - 1, Number(match[3])];
  const cycles = Math.floor((year - 2000) / cycle.years);
  const date = new Date(Date.UTC(year - cycles * cycle.years, month, day));
  return date.getUTCMonth() === month ? date.getTime() / dayMs + cycles * cycle.days : undefined;
}

/** A span of any number of hours. */
export function spanOf(text: string): bigint | undefined {
  const match = /^(\d{2,6}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/.exec(text);
  if (!match) return undefined;
  const seconds = Number(match[1]) * 3600 + Number(match[2]) * 60 + Number(match[3] ?? 0);
  return BigInt(seconds) * secondNanos + BigInt(match[4]?.padEnd(9, '0') ?? 0);
}

/** With `isZoned`, it must be in UTC, and say so. */
export function timeOf(text: string, isZoned: boolean): bigint | undefined {
  const clock = text.replace(/(Z|\+00(:00)?)$/, '');
  const nanos = (clock !== text) === isZoned ? spanOf(clock) : undefined;
  return nanos !== undefined && nanos <= dayNanos ? nanos : undefined;
}

/** With `isZoned`, it must have an offset, and otherwise it must have none. A day alone stands for its midnight. */
export function timestampOf(text: string, isZoned: boolean): bigint | undefined {
  const match = /^([+\d-]+)(?:[ T]([\d:.]+)(Z|([+-])(\d\d)(?::?(\d\d))?(?::(\d\d))?)?)?$/.exec(text);
  if (!match || (match[3] !== undefined) !== isZoned) return undefined;
  const [days, ofDay] = [daysOf(match[1]!), spanOf(match[2] ?? '00:00')];
  if (days === undefined || ofDay === undefined || ofDay > dayNanos) return undefined;
  const offset = Number(match[5] ?? 0) * 3600 + Number(match[6] ?? 0) * 60 + Number(match[7] ?? 0);
  return BigInt(days * 86_400 - (match[4] === '-' ? -offset : offset)) * secondNanos + ofDay;
}
