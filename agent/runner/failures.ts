import { sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { limits } from '@idlegrid/protocol/limits';
import type { TaskError } from '@idlegrid/protocol/lines';
import { cut } from './results.ts';

const folder = process.cwd() + sep;
const folderUrl = pathToFileURL(folder).href;
const isFrame = (line: string): boolean => /^\s+at /.test(line);

/** The runner's own file, as a stack names it. It differs between the bundle and the packaged executable. */
const ownFile = /([^\s(/\\]+):\d+:\d+\)?$/m.exec(new Error().stack ?? '')?.[1];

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
  const isOurs = (line: string): boolean =>
    line.includes('node:internal') ||
    line.includes('(<anonymous>)') ||
    (line.includes(`${ownFile}:`) && !line.includes(folder));
  return stack
    .split('\n')
    .filter((line) => !isFrame(line) || !isOurs(line))
    .map((line) => (isFrame(line) ? line.replace(folderUrl, '').replace(folder, '') : line))
    .join('\n');
}
