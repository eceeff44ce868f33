import { GridError, messageOf } from '@idlegrid/basics/errors';
import { stringifyJson } from '@idlegrid/basics/json';
import { limits } from '@idlegrid/protocol/limits';
import { failureLine } from '@idlegrid/protocol/lines';
import { formatSize } from '@idlegrid/basics/units';

/** Shortens an error's text to its limit. */
export function cut(text: string, length: number = limits.errorLength): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** A failure that another attempt cannot mend. */
export function finalLine(name: string, message: string): string {
  return failureLine({ name, message: cut(message), final: true });
}

/** Rejects the record at once, as `finalLine` does. */
export class Rejection extends Error {
  constructor(name: string, message: string) {
    super(message);
    this.name = name;
  }

  /** Rejects the record with whatever `make` throws. */
  static from<Value>(name: string, make: () => Value): Value {
    try {
      return make();
    } catch (error) {
      throw new Rejection(name, messageOf(error));
    }
  }
}

export function cannotStore(what: string, error: unknown): string {
  return `${what} cannot be stored: ${messageOf(error)}`;
}

/** The outcome line of a result, or its rejection where `toJson` throws or writes too much. */
export function resultLine(toJson: () => string): string {
  let text: string;
  try {
    text = toJson();
  } catch (error) {
    return finalLine('InvalidResult', cannotStore('The result', error));
  }
  // A UTF-16 unit is three bytes at most, so short results need no counting.
  if (text.length * 3 <= limits.recordBytes || Buffer.byteLength(text) <= limits.recordBytes) return `${text}\n`;
  const [size, most] = [Buffer.byteLength(text), limits.recordBytes].map(formatSize);
  return finalLine('InvalidResult', `The result is ${size}, and a result may be ${most} at most. Return less.`);
}

/** An iterator step's answer, with its state as JSON text and each task as the name that its module exports it by. */
export function stepJson(answer: unknown, module: Record<string, unknown>): string {
  if (answer === null || answer === undefined) return 'null';
  const { state, jobs, ...others } = Object(answer) as Record<string, unknown>;
  const isWellFormed =
    typeof answer === 'object' &&
    !Array.isArray(answer) &&
    Object.keys(others).length === 0 &&
    (jobs === undefined || Array.isArray(jobs));
  if (!isWellFormed) throw new GridError('a step answers { state, jobs } with an array of jobs, {} or null.');
  const names = new Map(Object.entries(module).map(([name, value]) => [value, name]));
  const nameTask = (key: string, value: unknown): unknown => {
    if (key !== 'task' || typeof value !== 'function') return value;
    if (names.has(value)) return names.get(value);
    throw new GridError(`a step's job runs "${value.name}", which the step's module does not export. Export it.`);
  };
  return JSON.stringify({ state: state === undefined ? undefined : stringifyJson(state), jobs }, nameTask);
}
