// How a command's words reach a program on Windows.
import { win32 } from 'node:path';
import { Rejection } from '../results.ts';

/** PATHEXT also lists scripts, which only the shell knows how to open. */
const startable = ['.com', '.exe', '.bat', '.cmd'];
const longestShellLine = 8191;

/** A bare name is never looked for in the record's folder, where an input could stand in for the program. */
export function findProgram(
  program: string,
  folder: string,
  { PATH = '', PATHEXT = startable.join(';'), SystemRoot = '' }: NodeJS.ProcessEnv,
  exists: (path: string) => boolean,
): string | undefined {
  const extensions = PATHEXT.toLowerCase()
    .split(';')
    .filter((each) => startable.includes(each));
  const hasExtension = startable.includes(win32.extname(program).toLowerCase());
  const names = hasExtension ? [program] : extensions.map((extension) => program + extension);
  const onPath = PATH.replaceAll('"', '')
    .split(';')
    .filter((dir) => win32.isAbsolute(dir));
  // Windows' own "convert" changes a disk's file system. A job always means ImageMagick's.
  const diskConverter = win32.join(SystemRoot, 'System32', 'convert.exe').toLowerCase();
  return (/[\\/]/.test(program) ? [folder] : onPath)
    .flatMap((dir) => names.map((name) => win32.resolve(dir, name)))
    .find((path) => path.toLowerCase() !== diskConverter && exists(path));
}

export function isBatchFile(path: string): boolean {
  return /\.(?:bat|cmd)$/i.test(path);
}

/** Only cmd can run a batch file. These are its arguments, to be passed as they stand. */
export function batchArguments(file: string, args: string[]): string[] {
  // A line break ends cmd's line, and a quote would put the rest of a value outside the batch file's own quotes.
  if (args.some((word) => /["\r\n]/.test(word))) {
    throw new Rejection('InvalidCommand', 'A .bat or .cmd file cannot safely be given a double quote or a line break.');
  }
  const line = [file, ...args].map(quote).join(' ');
  if (line.length > longestShellLine) {
    throw new Rejection('InvalidCommand', `A .bat or .cmd file's command can be ${longestShellLine} characters long.`);
  }
  // No AutoRun commands, no !NAME! expansion, and the extensions that `quote` relies on.
  return ['/d', '/v:off', '/e:on', '/s', '/c', `"${line}"`];
}

/**
 * Between quotes, cmd still expands %NAME%. So an empty part of %cd% follows each percent sign, and no name can form.
 * Final backslashes count double for the program to which a batch file passes the word.
 */
function quote(word: string): string {
  if (/^[\w./:+-]+$/.test(word)) return word;
  return `"${word.replaceAll('%', '%%cd:~,%').replace(/\\+$/, '$&$&')}"`;
}
