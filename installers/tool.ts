import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { GridError } from '@idlegrid/basics';

export async function runTool(program: string, debianPackage: string, args: string[]): Promise<void> {
  try {
    await promisify(execFile)(program, args);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new GridError(`${program} is missing. On Debian and Ubuntu: "apt install ${debianPackage}".`);
  }
}
