import { relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { limits } from '@idlegrid/protocol/limits';
import type { TaskError } from '@idlegrid/protocol/lines';
import { cut } from './results.ts';

const folder = process.cwd();
/** The file in `at name (FILE:1:2)` or `at FILE:1:2`. */
const placeInFrame = /^\s+at (?:async )?(?:.*? \((?=.*\)$))?(.+):\d+:\d+\)?$/m;
/** The runner's own file as a stack names it, which differs between the bundle and the packaged executable. */
const ownPlace = placeInFrame.exec(new Error().stack ?? '')?.[1];

/** Whatever a task threw, with a stack that holds only the author's frames. */
export function describeError(thrown: unknown): TaskError {
  try {
    const { name, message, stack } = Object(thrown) as Record<string, unknown>;
    if (typeof message !== 'string') {
      return { name: 'Error', message: cut(typeof thrown === 'string' ? thrown : inspect(thrown)) };
    }
    return {
      name: typeof name === 'string' ? name.slice(0, limits.nameLength) : 'Error',
      message: cut(message),
      stack: typeof stack === 'string' ? cut(authorsFrames(stack)) : undefined,
    };
  } catch {
    return { name: 'Error', message: 'The task threw a value that cannot be read.' };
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
