import { win32 as path } from 'node:path';
import { unless } from '@idlegrid/windows/calls';
import { ERROR_MORE_DATA, HKEY_LOCAL_MACHINE } from '@idlegrid/windows/constants';
import { readText } from '@idlegrid/windows/registry';

const environmentKey = String.raw`SYSTEM\CurrentControlSet\Control\Session Manager\Environment`;

/** The folders on a task's PATH. A service keeps the one that Windows started with, so those added since follow it. */
export function programFolders(): string[] {
  const folders = `${process.env.PATH ?? ''};${registeredPath()}`.split(';').filter(Boolean);
  return [...new Map(folders.map((folder) => [folder.toLowerCase(), folder])).values()];
}

/** A program's name has any of several extensions, so it is its folder that shows a change. */
export function placesOf(programs: string[]): string[] {
  // Only paths on a drive: a look at //SERVER/share would log this PC on to a server of the job's choice.
  const given = programs.filter((program) => /^[a-z]:[/\\]/i.test(program)).map((program) => path.dirname(program));
  return [...programFolders().map((folder) => folder.replaceAll('"', '')), ...given];
}

/** One that is too long to read is longer than cmd could use. */
function registeredPath(): string {
  return unless([ERROR_MORE_DATA], () => readText(HKEY_LOCAL_MACHINE, environmentKey, 'Path')) ?? '';
}
