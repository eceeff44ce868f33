import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { findProgram } from './windows-words.ts';

/** Whether a command would find this program, which is a bare name or a whole path. */
export function isInstalled(program: string): boolean {
  if (process.platform === 'win32') return findProgram(program, process.cwd(), process.env, existsSync) !== undefined;
  const folders = (process.env.PATH ?? '').split(':').filter(isAbsolute);
  return (isAbsolute(program) ? [program] : folders.map((folder) => join(folder, program))).some(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
