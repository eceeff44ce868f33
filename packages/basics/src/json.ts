// JSON whose integers keep their digits: past 2^53 they are BigInts. Runs on Node 20, which lacks JSON.rawJSON.
import { randomUUID } from 'node:crypto';

const mayHoldLargeInteger = /(?:^|[:,[])\s*-?\d{16}/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

// A BigInt crosses JSON.parse and JSON.stringify as a string with this prefix, which no user can guess.
const mark = randomUUID();
const markedInteger = new RegExp(`"${mark}(-?\\d+)"`, 'g');

export function parseJson(text: string): unknown {
  if (!mayHoldLargeInteger.test(text)) return JSON.parse(text);
  const marked = text.replace(stringOrNumber, (token) =>
    /^-?[1-9]\d{15,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Like JSON.stringify, but it writes BigInts, and throws where JSON would silently change a value. */
export function stringifyJson(value: unknown): string {
  let marked = false;
  const text: string | undefined = JSON.stringify(value, (key, member: unknown) => {
    if (typeof member === 'bigint') {
      marked = true;
      return `${mark}${member}`;
    }
    const lost = lostInJson(member);
    if (lost) throw new TypeError(`JSON cannot hold ${lost}${key === '' ? '' : ` (at "${key}")`}`);
    return member;
  });
  return marked ? text.replace(markedInteger, '$1') : (text ?? 'null');
}

function lostInJson(value: unknown): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (value instanceof Map || value instanceof Set || value instanceof Promise) return `a ${value.constructor.name}`;
  return undefined;
}
