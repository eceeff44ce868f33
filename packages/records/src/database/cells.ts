// Database values as JSON, and back. Binary is written as PostgreSQL writes it, whatever the database: \x00ff.
import { Numeral, stringifyJson } from '@idlegrid/basics';
import { wholeText } from '../write/fields.ts';
import type { Column, Kind } from './database.ts';

export function cellJson(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  return JSON.stringify(Buffer.isBuffer(value) ? `\\x${value.toString('hex')}` : value);
}

export function spellsBytes(value: unknown): value is string {
  return typeof value === 'string' && value.length % 2 === 0 && /^\\x[\da-f]*$/.test(value);
}

/** A value as text, from which a database reads any type exactly, or as bytes for a column that holds them. */
export function parameterOf(value: unknown, column: Column): string | Buffer | null {
  if (value === null) return null;
  if (column.holds === 'bytes' && spellsBytes(value)) return Buffer.from(value.slice(2), 'hex');
  if (typeof value === 'string') return wholeText(value, column.name);
  // An integer column takes 5, but not 5.0.
  return stringifyJson(Number.isSafeInteger(simplified(value)) ? simplified(value) : value);
}

/** A Numeral such as 1.50 as a number, where that is the same amount. Any other value stays as it is. */
export function simplified(value: unknown): unknown {
  return value instanceof Numeral && !value.isRounded ? value.value : value;
}

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

function kindOf(value: unknown): Kind {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'integer' : 'float';
  if (typeof value === 'bigint') return fitsInt64(value) ? 'big integer' : 'text';
  if (typeof value === 'boolean') return 'boolean';
  return spellsBytes(value) ? 'bytes' : 'text';
}

const mixtures: Record<string, Kind> = { 'float,integer': 'float', 'big integer,integer': 'big integer' };

/** The kind that holds both what a column has had so far and one more value, with nothing lost. A blank cell fits any. */
export function widen(kind: Kind | undefined, value: unknown): Kind | undefined {
  if (value === null || value === undefined || value === '' || kind === 'text') return kind;
  const own = kindOf(simplified(value));
  return kind === undefined || kind === own ? own : (mixtures[[kind, own].sort().join()] ?? 'text');
}
