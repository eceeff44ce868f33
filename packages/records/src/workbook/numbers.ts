// A workbook stores dates, times and codes as numbers. Only a cell's number format tells them apart.
import { formatCount, stringifyJson } from '@idlegrid/basics';
import { format, getFormatFromId, getFormatInfo, isValidFormat, tokenize } from 'numfmt';
import { type Archive, tooLarge } from './archive.ts';
import { excel, most } from './limits.ts';
import { decodeXml, eachElement } from './xml.ts';

export type Meaning =
  | { kind: 'number' | 'text' | 'date' | 'datetime' | 'time' | 'duration' }
  /** Digits that name something, such as a postcode formatted `00000`. */
  | { kind: 'code'; pattern: string };

const dayMs = 86_400_000;
/** Excel allows no longer one. */
const longestPattern = 255;
const marks: Record<string, string> = { ZERO: '0', HASH: '#', BREAK: ';', SKIP: '', FILL: '' };
const plainNumber: Meaning = { kind: 'number' };

/** Gives the meaning of a number in each style. */
export async function readStyles(archive: Archive, part: string | undefined): Promise<(style: number) => Meaning> {
  const patterns = new Map<number, string>();
  const formatIds: number[] = [];
  // Named styles and conditional formats have the same elements, in lists of their own.
  let list = '';
  if (part !== undefined) {
    await eachElement(archive, part, (element, attributes) => {
      if (['numFmts', 'cellStyleXfs', 'cellXfs', 'dxfs'].includes(element)) list = element;
      else if (element === 'xf' && list === 'cellXfs') formatIds.push(Number(attributes().numFmtId ?? 0));
      else if (element === 'numFmt' && list === 'numFmts')
        patterns.set(Number(attributes().numFmtId), decodeXml(attributes().formatCode ?? ''));
      if (formatIds.length + patterns.size > most.styles)
        throw tooLarge(archive.name, `it has over ${formatCount(most.styles)} styles`);
    });
  }
  const meanings = new Map<number, Meaning>();
  return (style) => {
    const id = formatIds[style] ?? 0;
    if (!meanings.has(id)) meanings.set(id, meaningOf(patterns.get(id) ?? getFormatFromId(id)));
    return meanings.get(id)!;
  };
}

function meaningOf(pattern: string | null | undefined): Meaning {
  if (!pattern || pattern.length > longestPattern || !isValidFormat(pattern)) return plainNumber;
  const { type } = getFormatInfo(pattern);
  const tokens = tokenize(pattern);
  if (tokens.some((token) => token.type === 'DURATION')) return { kind: 'duration' };
  if (type === 'date' || type === 'datetime' || type === 'time' || type === 'text') return { kind: type };
  if (tokens.some((token) => ['POINT', 'PERCENT', 'EXP', 'SLASH', 'GROUP', 'SCALE'].includes(token.type)))
    return plainNumber;
  // A code starts with a padding zero, or has a dash between its digits, as a telephone number has.
  const outline = tokens.map(({ type, value }) => marks[type] ?? (value === '-' ? '-' : '')).join('');
  return /^-*0[0#]|^[^;]*[0#]-[0#]/.test(outline) ? { kind: 'code', pattern } : plainNumber;
}

/** The JSON of a stored number, or undefined if it is none. */
export function numberJson(stored: string, meaning: Meaning, is1904: boolean, isFormula: boolean): string | undefined {
  const value = Number(stored);
  if (!Number.isFinite(value)) return undefined;
  const { kind } = meaning;
  if (kind === 'code' && Number.isInteger(value) && value >= 0 && value < 10 ** excel.digits)
    return JSON.stringify(format(meaning.pattern, value, { nbsp: false, throws: false }).trim());
  const moment = kind === 'number' || kind === 'text' || kind === 'code' ? undefined : timeText(value, kind, is1904);
  if (moment !== undefined) return `"${moment}"`;
  // Excel shows 15 digits, which hides that 19.99 * 3 comes to 59.96999999999999.
  const shown = isFormula && !Number.isInteger(value) ? Number(value.toPrecision(excel.digits)) : value;
  // Programs other than Excel store integers with more digits than a double holds.
  const isLarge = Math.abs(shown) > Number.MAX_SAFE_INTEGER;
  const json = !isLarge ? String(shown) : /^-?[1-9]\d*$/.test(stored) ? stored : stringifyJson(shown);
  return kind === 'text' ? `"${json.trim()}"` : json;
}

/** For the strict form of the standard, which stores a date as ISO 8601. It has no zone, whatever it says. */
export function isoJson(stored: string, { kind }: Meaning): string | undefined {
  const [found, date, time] = /^(\d{4}-\d\d-\d\d)?T?(\d\d:\d\d[:.\d]*)?Z?$/.exec(stored) ?? [];
  if (!found) return JSON.stringify(stored);
  const days = Date.parse(`${date ?? '1899-12-30'}T${time ?? '00:00'}Z`) / dayMs;
  if (Number.isNaN(days)) return undefined;
  const ms = Math.round(days * dayMs);
  if (kind === 'duration') return `"${clockText(ms - Date.UTC(1899, 11, 30))}"`;
  const isTime = date === undefined || (kind === 'time' && date < '1900-01-02');
  return `"${isTime ? clockText(timeOfDay(ms)) : dateText(ms, kind === 'datetime')}"`;
}

function timeText(days: number, kind: Meaning['kind'], is1904: boolean): string | undefined {
  const ms = Math.round(days * dayMs);
  // In the 1900 system, day 0 has no date.
  const isTimeAlone = ms < dayMs && (kind === 'time' || (ms >= 0 && !is1904));
  if (kind === 'duration' || isTimeAlone) return Number.isSafeInteger(ms) ? clockText(ms) : undefined;
  // Excel counts a 29 February 1900, which never was, so the days before it start one later.
  const isEarly = !is1904 && ms > 0 && ms < 61 * dayMs;
  const epoch = is1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, isEarly ? 31 : 30);
  const year = new Date(epoch + ms).getUTCFullYear();
  if (!(year >= 1 && year <= 9999)) return undefined;
  const text = dateText(epoch + ms, kind !== 'date');
  return isEarly ? text.replace('1900-03-01', '1900-02-29') : text;
}

/** A time that the format hides is kept. */
function dateText(ms: number, showsTime: boolean): string {
  const date = new Date(ms).toISOString().slice(0, 10);
  return showsTime || timeOfDay(ms) > 0 ? `${date}T${clockText(timeOfDay(ms))}` : date;
}

function timeOfDay(ms: number): number {
  return ((ms % dayMs) + dayMs) % dayMs;
}

function clockText(signedMs: number): string {
  const ms = Math.abs(signedMs);
  const digits = (value: number, length = 2): string => String(Math.floor(value)).padStart(length, '0');
  const clock = `${digits(ms / 3_600_000)}:${digits((ms / 60_000) % 60)}:${digits((ms / 1000) % 60)}`;
  return `${signedMs < 0 ? '-' : ''}${clock}${ms % 1000 > 0 ? `.${digits(ms % 1000, 3)}` : ''}`;
}
