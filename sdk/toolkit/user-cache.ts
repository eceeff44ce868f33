// Where this user's copy of Idlegrid keeps the toolkits that it can make again.
import { mkdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { GridError } from '@idlegrid/basics';

export const cacheVariable = process.platform === 'win32' ? 'LOCALAPPDATA' : 'XDG_CACHE_HOME';

/** What is found there is run with the job's data, so a folder that someone else could have filled is refused. */
export async function openUserCache(name: string): Promise<string> {
  const dir = resolve(process.env[cacheVariable] || join(homedir(), '.cache'), 'idlegrid', name);
  const refusal = (why: string): GridError =>
    new GridError(`Cannot keep toolkits in ${dir} (${why}). Set ${cacheVariable} to a folder of your own.`);
  await mkdir(dir, { recursive: true, mode: 0o700 }).catch(({ code }: NodeJS.ErrnoException) => {
    throw refusal(code ?? 'it cannot be made');
  });
  const user = process.geteuid?.();
  for (const folder of [dirname(dir), dir])
    if (user !== undefined && (await stat(folder)).uid !== user) throw refusal('it belongs to another user');
  return dir;
}
