// Decimal numbers, digit for digit.
import { Numeral } from '@idlegrid/basics';

/** The amount is `digits` × 10^-scale. `whole` is how many digits stand before the point. */
export interface Decimal {
  digits: string;
  whole: number;
  scale: number;
}

/** Of a number, or of a string that is written as one. Text such as `007` is no amount. */
export function decimalOf(value: unknown): Decimal | undefined {
  const text = value instanceof Numeral ? value.text : String(value);
  const match = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,3}))?$/.exec(text);
  if (!match) return undefined;
  const [, sign, before, after = '', exponent = '0'] = match;
  const scale = after.length - Number(exponent);
  const digits = `${before}${after}${'0'.repeat(Math.max(0, -scale))}`.replace(/^0+/, '');
  return {
    digits: `${sign}${digits || '0'}`,
    whole: Math.max(0, digits.length - Math.max(0, scale)),
    scale: Math.max(0, scale),
  };
}

/** The amount as a whole number of 10^-scale, if nothing is lost by that. */
export function unscaled(decimal: Decimal, scale: number): bigint | undefined {
  if (decimal.scale <= scale) return BigInt(decimal.digits + '0'.repeat(scale - decimal.scale));
  const [digits, excess] = [BigInt(decimal.digits), 10n ** BigInt(decimal.scale - scale)];
  return digits % excess === 0n ? digits / excess : undefined;
}

/** Bytes hold a signed number, the highest first. */
export function decimalText(stored: number | bigint | Buffer, scale: number): string {
  const amount = Buffer.isBuffer(stored)
    ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${stored.toString('hex')}`))
    : stored;
  if (scale === 0) return String(amount);
  const digits = String(amount < 0 ? -amount : amount).padStart(scale + 1, '0');
  return `${amount < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
