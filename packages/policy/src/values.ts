// Readers of single settings. Each throws a GridError with the remedy; the parser adds the line and the key.
import { GridError, parseDuration, parseSize } from '@idlegrid/basics';
import { type Amount, policyLimits } from './rules.ts';
import { isTable } from './toml.ts';

export function refuse(value: unknown, problem: string): never {
  throw new GridError(`${quote(value)} ${problem}`);
}

export function quote(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (isTable(value)) return 'a table';
  if (typeof value !== 'string') return String(value);
  return `"${value.length > 60 ? `${value.slice(0, 60)}...` : value}"`;
}

/** Empty for whatever is not a short text, so that it fails the reader's own pattern and gets its remedy. */
export function textOf(value: unknown): string {
  return typeof value === 'string' && value.length <= policyLimits.valueLength ? value.trim() : '';
}

function parsed(parse: (text: string) => number, text: string): number | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

function percentOf(value: unknown): number | undefined {
  const match = /^(\d+(?:\.\d+)?)\s?%$/.exec(textOf(value));
  if (!match) return undefined;
  return Number(match[1]) <= 100 ? Number(match[1]) : refuse(value, 'is more than a PC has. Write at most "100%".');
}

function isOff(value: unknown): boolean {
  return value === false || /^(none|off|unlimited)$/i.test(textOf(value));
}

export function readSwitch(value: unknown): boolean {
  return typeof value === 'boolean' ? value : refuse(value, 'is not a switch. Write true or false, without quotes.');
}

export function readDuration(value: unknown): number {
  const short = textOf(value).replaceAll(/(sec(?:ond)?|min(?:ute)?|hour|hr)s?/gi, (unit) => unit[0]!);
  const ms = parsed(parseDuration, short) ?? refuse(value, 'is not a duration. Give it a unit, like "30s" or "5m".');
  return ms <= 7 * 86_400_000 ? ms : refuse(value, 'is too long. Write at most "7d".');
}

export function readHoldFor(value: unknown): number {
  if (/^unlimited$/i.test(textOf(value))) refuse(value, 'is too long. Write at most "7d".');
  return isOff(value) ? 0 : readDuration(value);
}

export function readMaxOtherCpu(value: unknown): number {
  const percent = percentOf(value) ?? refuse(value, 'is not a percentage. Write it like "25%".');
  return percent >= 1 ? percent / 100 : refuse(value, 'is less than an idle PC uses. Write at least "1%".');
}

export function readCores(value: unknown): Amount {
  const percent = percentOf(value);
  if (percent !== undefined) return { percent };
  if (/^\d{1,6}$/.test(typeof value === 'number' ? String(value) : textOf(value))) return { fixed: Number(value) };
  return refuse(value, 'is neither a percentage nor a count. Write it like "50%" or 4.');
}

export function readMemoryFloor(value: unknown): Amount {
  if (percentOf(value) === 100) refuse(value, 'leaves nothing to work with. Write less, like "25%".');
  return readMemory(value);
}

export function readMemory(value: unknown): Amount {
  const percent = percentOf(value);
  if (percent !== undefined) return { percent };
  const bytes = parsed(parseSize, textOf(value));
  return { fixed: bytes ?? refuse(value, 'is neither a size nor a percentage. Write it like "2GB" or "25%".') };
}

export function readSize(value: unknown): number {
  return parsed(parseSize, textOf(value)) ?? refuse(value, 'is not a size. Give it a unit, like "500MB" or "10GB".');
}

export function readTemperature(value: unknown): number | undefined {
  if (isOff(value)) return undefined;
  const degrees = typeof value === 'number' ? value : Number(/^(\d+(?:\.\d+)?) ?°? ?C?$/i.exec(textOf(value))?.[1]);
  if (degrees >= 30 && degrees <= 120) return degrees;
  return refuse(value, 'is not a temperature from 30 to 120 degrees Celsius. Write it like "85C", or "none".');
}

export function readRate(value: unknown): number | undefined {
  if (isOff(value)) return undefined;
  // The case of the b matters: "Mb/s" means bits to some people and bytes to others, so it fits neither pattern.
  const [, size] = /^(.*B) ?\/ ?s$/.exec(textOf(value)) ?? [];
  const [, amount, prefix] = /^(\d+(?:\.\d+)?) ?([kKMG])(?:bit\/s|bps)$/.exec(textOf(value)) ?? [];
  const bytesPerSecond = prefix
    ? Math.round((Number(amount) * 1000 ** ' KMG'.indexOf(prefix.toUpperCase())) / 8)
    : (parsed(parseSize, size ?? '') ??
      refuse(value, 'is not a rate. Write bytes like "5MB/s", bits like "40Mbit/s", or "none".'));
  if (bytesPerSecond >= 10 * 1024) return bytesPerSecond;
  return refuse(value, 'is too slow to work with. Write at least "10KB/s", or "none" for no cap.');
}

export function readSandbox(value: unknown): 'full' | 'basic' {
  const level = textOf(value).toLowerCase();
  return level === 'full' || level === 'basic' ? level : refuse(value, 'is not a sandbox. Write "full" or "basic".');
}

export function readProgram(value: unknown): string {
  const name = textOf(value);
  if (name.includes('\uFFFD')) refuse(value, 'is not UTF-8 text. Save the file as UTF-8.');
  if (/^[^\p{Cc}/\\*?,;]+$/u.test(name)) return name;
  return refuse(value, 'is not one program\'s name. List names without folders or wildcards, like ["blender", "obs"].');
}
