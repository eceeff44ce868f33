// Parquet's simple types: how each is declared, what a task gets for a value, and which results it holds with nothing lost.
// A task gets what it would from PostgreSQL. The library's own conversions round decimals to doubles, and times to milliseconds.
import { isUtf8 } from 'node:buffer';
import type { SchemaElement } from 'hyparquet';
import { parseFloat16 } from 'hyparquet/src/convert.js';
import { unconvertFloat16 } from 'hyparquet-writer/src/unconvert.js';
import { Numeral, stringifyJson } from '@idlegrid/basics';
import { cellJson, spellsBytes } from '../database/cells.ts';
import { decimalOf, decimalText, unscaled } from './decimals.ts';
import { dateText, dayNanos, daysOf, spanOf, timeOf, timestampOf, timestampText, timeText } from './times.ts';

/** A value as a page holds it. */
export type Stored = boolean | number | bigint | Buffer;

export interface Scalar {
  element: Omit<SchemaElement, 'name'>;
  json(stored: Stored): string;
  /** Takes a value that is not null, from parseExactJson. Undefined where the type cannot hold it exactly. */
  store: (value: unknown) => unknown;
}

/** Decimals of 256 bits have this many. */
const mostDecimalDigits = 76;
const unitNanos = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
type Unit = keyof typeof unitNanos;
/** DuckDB and PostgreSQL's tools write the largest value of a date or a timestamp for an endless one. */
const endless = { days: 2 ** 31 - 1, ticks: 2n ** 63n - 1n };
const julianDayOf1970 = 2_440_588n;

function integer(bitWidth: number, isSigned: boolean): Scalar {
  const wrap = (value: bigint): bigint => (isSigned ? BigInt.asIntN(bitWidth, value) : BigInt.asUintN(bitWidth, value));
  const [least, past] = isSigned ? [-(2 ** (bitWidth - 1)), 2 ** (bitWidth - 1)] : [0, 2 ** bitWidth];
  return {
    element: {
      type: bitWidth === 64 ? 'INT64' : 'INT32',
      converted_type: `${isSigned ? '' : 'U'}INT_${bitWidth as 8}`,
    },
    json: (stored) => String(isSigned ? stored : wrap(BigInt(stored as number))),
    store(value) {
      if (typeof value === 'bigint') return bitWidth === 64 && wrap(value) === value ? value : undefined;
      if (!Number.isSafeInteger(value) || (value as number) < least || (value as number) >= past) return undefined;
      return bitWidth === 64 ? BigInt(value as number) : value;
    },
  };
}

function numberJson(number: number): string {
  if (Object.is(number, -0)) return '-0';
  return Number.isFinite(number) ? stringifyJson(number) : `"${number}"`;
}

/** The double that a value is, or that it is the usual spelling of. */
function doubleOf(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  if (typeof value === 'string') return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : undefined;
  const numeral = typeof value === 'bigint' ? new Numeral(String(value)) : value;
  return numeral instanceof Numeral && !numeral.isRounded ? numeral.value : undefined;
}

/** A narrow float reaches a task in its fewest digits: 0.1, and not 0.10000000149011612. */
function narrowFloat(
  element: Scalar['element'],
  round: (number: number) => number,
  [leastDigits, mostDigits]: [number, number],
): Scalar {
  function shortest(number: number): number {
    for (let digits = leastDigits; number !== 0 && digits <= mostDigits; digits++) {
      const shorter = Number(number.toPrecision(digits));
      if (round(shorter) === number) return shorter;
    }
    return number;
  }
  return {
    element,
    json: (stored) => numberJson(shortest(Buffer.isBuffer(stored) ? parseFloat16(stored)! : (stored as number))),
    store(value) {
      const number = doubleOf(value);
      if (number === undefined) return undefined;
      const rounded = round(number);
      return Object.is(rounded, number) || shortest(rounded) === number ? rounded : undefined;
    },
  };
}

function decimal(precision: number, scale: number): Scalar | undefined {
  if (precision < 1 || precision > mostDecimalDigits || scale > precision) return undefined;
  const storage: Scalar['element'] =
    precision > 18
      ? { type: 'FIXED_LEN_BYTE_ARRAY', type_length: precision > 38 ? 32 : 16 }
      : { type: precision > 9 ? 'INT64' : 'INT32' };
  return {
    element: {
      ...storage,
      converted_type: 'DECIMAL',
      precision,
      scale,
      logical_type: { type: 'DECIMAL', precision, scale },
    },
    json: (stored) => `"${decimalText(stored as bigint, scale)}"`,
    store(value) {
      const amount = decimalOf(value);
      return amount && amount.whole <= precision - scale ? unscaled(amount, scale) : undefined;
    },
  };
}

function ticksOf(nanos: bigint | undefined, unit: Unit): bigint | undefined {
  if (nanos === undefined || nanos % unitNanos[unit] !== 0n) return undefined;
  const ticks = nanos / unitNanos[unit];
  return ticks > -endless.ticks && ticks < endless.ticks ? ticks : undefined;
}

function time(unit: Unit, isAdjustedToUTC: boolean): Scalar {
  return {
    element: { type: unit === 'MILLIS' ? 'INT32' : 'INT64', logical_type: { type: 'TIME', unit, isAdjustedToUTC } },
    json: (stored) => `"${timeText(BigInt(stored as bigint) * unitNanos[unit])}${isAdjustedToUTC ? '+00' : ''}"`,
    store(value) {
      const ticks = typeof value === 'string' ? ticksOf(timeOf(value, isAdjustedToUTC), unit) : undefined;
      return unit === 'MILLIS' && ticks !== undefined ? Number(ticks) : ticks;
    },
  };
}

function timestamp(unit: Unit, isAdjustedToUTC: boolean): Scalar {
  return {
    element: { type: 'INT64', logical_type: { type: 'TIMESTAMP', unit, isAdjustedToUTC } },
    json(stored) {
      if (stored === endless.ticks || stored === -endless.ticks) return stored > 0n ? '"infinity"' : '"-infinity"';
      return `"${timestampText((stored as bigint) * unitNanos[unit])}${isAdjustedToUTC ? '+00' : ''}"`;
    },
    store(value) {
      if (value === 'infinity' || value === '-infinity') return value === 'infinity' ? endless.ticks : -endless.ticks;
      return typeof value === 'string' ? ticksOf(timestampOf(value, isAdjustedToUTC), unit) : undefined;
    },
  };
}

function bytes(length?: number): Scalar {
  return {
    element: length ? { type: 'FIXED_LEN_BYTE_ARRAY', type_length: length } : { type: 'BYTE_ARRAY' },
    json: cellJson,
    store: (value) =>
      spellsBytes(value) && (!length || value.length === 2 + 2 * length)
        ? Buffer.from(value.slice(2), 'hex')
        : undefined,
  };
}

function textJson(stored: Buffer): string {
  const text = stored.toString();
  if (text.includes('\uFFFD') && !isUtf8(stored)) throw new Error('its text is not UTF-8');
  return JSON.stringify(text);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const plainScalars: Record<string, Scalar> = {
  null: { element: { type: 'INT32', logical_type: { type: 'NULL' } }, json: () => 'null', store: () => undefined },
  boolean: {
    element: { type: 'BOOLEAN' },
    json: String,
    store: (value) => (typeof value === 'boolean' ? value : undefined),
  },
  float16: narrowFloat(
    { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 2, logical_type: { type: 'FLOAT16' } },
    (number) => parseFloat16(unconvertFloat16(number))!,
    [3, 5],
  ),
  float: narrowFloat({ type: 'FLOAT' }, Math.fround, [6, 9]),
  double: { element: { type: 'DOUBLE' }, json: numberJson, store: doubleOf },
  text: {
    element: { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } },
    json: textJson,
    store: (value) => (typeof value === 'string' ? value : undefined),
  },
  json: {
    element: { type: 'BYTE_ARRAY', converted_type: 'JSON', logical_type: { type: 'JSON' } },
    json: textJson,
    store: (value) => (typeof value === 'string' && isJson(value) ? Buffer.from(value) : undefined),
  },
  bytes: bytes(),
  uuid: {
    element: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } },
    json: (stored: Buffer) => `"${stored.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}"`,
    store: (value) =>
      typeof value === 'string' && /^[\da-f]{8}(-[\da-f]{4}){4}[\da-f]{8}$/i.test(value)
        ? Buffer.from(value.replaceAll('-', ''), 'hex')
        : undefined,
  },
  date: {
    element: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
    json: (days: number) => `"${Math.abs(days) === endless.days ? `${days < 0 ? '-' : ''}infinity` : dateText(days)}"`,
    store(value) {
      if (value === 'infinity' || value === '-infinity') return value === 'infinity' ? endless.days : -endless.days;
      const days = typeof value === 'string' ? daysOf(value) : undefined;
      return days !== undefined && Math.abs(days) < endless.days ? days : undefined;
    },
  },
  // The format has retired INT96, so it is written as a timestamp.
  int96: {
    ...timestamp('MICROS', false),
    json: (stored: Buffer) =>
      `"${timestampText((BigInt(stored.readInt32LE(8)) - julianDayOf1970) * dayNanos + stored.readBigInt64LE(0))}"`,
  },
  interval: {
    element: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 12, converted_type: 'INTERVAL' },
    json: (stored: Buffer) =>
      `"${stored.readUInt32LE(0)} mons ${stored.readUInt32LE(4)} days ${timeText(BigInt(stored.readUInt32LE(8)) * unitNanos.MILLIS)}"`,
    store(value) {
      const match = typeof value === 'string' && /^(\d+) mons (\d+) days (.+)$/.exec(value);
      if (!match) return undefined;
      const parts = [match[1], match[2], ticksOf(spanOf(match[3]!), 'MILLIS')].map(Number);
      return parts.every((part) => part < 2 ** 32) ? Buffer.from(Uint32Array.from(parts).buffer) : undefined;
    },
  },
};

/** Undefined for a name that is not known. */
export function scalarNamed(name: string): Scalar | undefined {
  let match;
  if ((match = /^(u?)int(8|16|32|64)$/.exec(name))) return integer(Number(match[2]), !match[1]);
  if ((match = /^decimal\((\d+),(\d+)\)$/.exec(name))) return decimal(Number(match[1]), Number(match[2]));
  if ((match = /^bytes\((\d+)\)$/.exec(name))) return bytes(Number(match[1]));
  if ((match = /^time(stamp)?(tz)?\((MILLIS|MICROS|NANOS)\)$/.exec(name)))
    return (match[1] ? timestamp : time)(match[3] as Unit, match[2] !== undefined);
  return Object.hasOwn(plainScalars, name) ? plainScalars[name] : undefined;
}

/** A file declares a type by a logical type, by the older converted type, or by neither. */
export function scalarNameOf(element: SchemaElement): string {
  const { type, type_length: length, logical_type: logical, converted_type: converted = '' } = element;
  switch (logical?.type) {
    case 'INTEGER':
      return `${logical.isSigned ? '' : 'u'}int${logical.bitWidth}`;
    case 'DECIMAL':
      return `decimal(${logical.precision},${logical.scale})`;
    case 'TIME':
    case 'TIMESTAMP':
      return `${logical.type.toLowerCase()}${logical.isAdjustedToUTC ? 'tz' : ''}(${logical.unit})`;
    case 'STRING':
    case 'ENUM':
      return 'text';
    case 'DATE':
    case 'FLOAT16':
    case 'JSON':
    case 'NULL':
    case 'UUID':
      return logical.type.toLowerCase();
    default:
  }
  if (converted === 'UTF8' || converted === 'ENUM') return 'text';
  if (converted === 'DECIMAL') return `decimal(${element.precision},${element.scale ?? 0})`;
  if (converted.startsWith('TIME'))
    return converted.replace(/(.*)_(.*)/, (_, kind: string, unit) => `${kind.toLowerCase()}tz(${unit})`);
  if (/^(U?INT_|DATE|JSON|INTERVAL)/.test(converted)) return converted.replace('_', '').toLowerCase();
  if (type === 'FIXED_LEN_BYTE_ARRAY') return `bytes(${length})`;
  return type === 'BYTE_ARRAY' ? 'bytes' : String(type).toLowerCase();
}

/** Whether a file's column is stored as its type must be. A decimal may be stored in several ways. */
export function isStoredAs({ element }: Scalar, { type, type_length: length }: SchemaElement): boolean {
  if (element.converted_type === 'DECIMAL') return /^INT(32|64)$|BYTE_ARRAY$/.test(type ?? '');
  if (type === 'INT96') return element === plainScalars.int96!.element;
  if (element === plainScalars.null!.element) return true;
  return type === element.type && (element.type_length === undefined || element.type_length === length);
}
