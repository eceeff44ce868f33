import { relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { limits } from '@idlegrid/protocol/limits';
import { innerErrors, type ErrorDetail, type TaskError } from '@idlegrid/protocol/lines';
import { cut } from './results.ts';

const folder = process.cwd();
/** The file in `at name (FILE:1:2)` or `at FILE:1:2`. */
const placeInFrame = /^\s+at (?:async )?(?:.*? \((?=.*\)$))?(.+):\d+:\d+\)?$/m;
/** The runner's own file as a stack names it, which differs between the bundle and the packaged executable. */
const ownPlace = placeInFrame.exec(new Error().stack ?? '')?.[1];

/** All inner errors together get this much text, so that a failure's line stays small even with every character escaped. */
const innerTextLength = 3000;
const codeLength = 100;

/** Whatever a task threw, with a stack that holds only the author's frames. */
export function describeError(thrown: unknown): TaskError {
  try {
    const { stack, ...own } = fieldsOf(thrown);
    const inner = new InnerErrors();
    const { cause, errors } = inner.of(thrown, innerErrors.causes);
    // An AggregateError often has no message, and a reject must say something.
    const message = own.message || errors?.map((each) => each.message).join('; ') || String(own.code ?? own.name);
    const tail = `${codeLine(own.code)}${inner.stacks}`.slice(0, limits.errorLength / 2);
    const head = stack ?? (tail ? `${own.name}: ${message}` : undefined);
    const whole = head && cut(head, limits.errorLength - tail.length) + tail;
    return { ...own, message: cut(message), stack: whole, cause, errors };
  } catch {
    return { name: 'Error', message: 'The task threw a value that cannot be read.' };
  }
}

function fieldsOf(thrown: unknown): Pick<TaskError, 'name' | 'message' | 'code' | 'stack'> {
  const { name, message, code, stack } = Object(thrown) as Record<string, unknown>;
  if (typeof message !== 'string')
    return { name: 'Error', message: typeof thrown === 'string' ? thrown : inspect(thrown) };
  return {
    name: typeof name === 'string' ? cut(name, limits.nameLength) : 'Error',
    message,
    code: typeof code === 'string' ? cut(code, codeLength) : Number.isFinite(code) ? (code as number) : undefined,
    stack: typeof stack === 'string' ? authorsFrames(stack) : undefined,
  };
}

function codeLine(code: ErrorDetail['code']): string {
  return code === undefined ? '' : `\n    code: ${code}`;
}

/** Gathers the causes and the members of one error. */
class InnerErrors {
  stacks = '';
  #room = innerTextLength;

  of(thrown: unknown, causes: number): Pick<ErrorDetail, 'cause' | 'errors'> {
    const { cause, errors } = Object(thrown) as Record<string, unknown>;
    const members = Array.isArray(errors)
      ? errors.slice(0, innerErrors.members).flatMap((member) => this.#describe('Including', member) ?? [])
      : [];
    const detail = cause === undefined || causes === 0 ? undefined : this.#describe('Caused by', cause);
    return {
      errors: members.length > 0 ? members : undefined,
      cause: detail && { ...detail, ...this.of(cause, causes - 1) },
    };
  }

  #describe(relation: string, thrown: unknown): ErrorDetail | undefined {
    if (this.#room <= 0) return undefined;
    const { name, code, stack, message: whole } = fieldsOf(thrown);
    const message = cut(whole, Math.min(this.#room, innerErrors.textLength));
    this.#room -= JSON.stringify([name, message, code]).length;
    this.stacks += `\n${relation}: ${cut(stack ?? message, innerErrors.textLength)}${codeLine(code)}`;
    return { name, message, code };
  }
}

function authorsFrames(stack: string): string {
  return stack
    .split('\n')
    .flatMap((line) => {
      if (!/^\s+at /.test(line)) return [line];
      const place = placeInFrame.exec(line)?.[1];
      if (place === undefined || place === ownPlace || /^(?!file:)[a-z]{2,}:/.test(place)) return [];
      const path = place.startsWith('file:') ? fileURLToPath(place) : place;
      return [line.replace(place, () => relative(folder, resolve(folder, path)).replaceAll(sep, '/'))];
    })
    .join('\n');
}
