// The two strings that a new process is given: its command line and its environment.
import { GridError } from '@idlegrid/basics';

const longestCommandLine = 32_766;
const longestShellLine = 8191;

/** Joins words so that the C runtime splits them into the same words again. */
export function commandLine(words: string[]): string {
  return checked(words.map(quote).join(' '), longestCommandLine);
}

/** Backslashes count double only before a quote, the closing one included. */
function quote(word: string): string {
  if (/^[^\s"]+$/.test(word)) return word;
  return `"${word.replaceAll(/(\\*)("|$)/g, (_, slashes: string, end: string) => slashes + slashes + (end && '\\"'))}"`;
}

/** With /s, cmd strips the outer quotes and takes the rest as typed. /d skips the registry's AutoRun commands. */
export function shellLine(shell: string, command: string): string {
  if (/[\r\n]/.test(command)) {
    throw new GridError(
      "Windows' shell runs only the first line of a command. Join the lines with &&, or send a .cmd file with --file.",
    );
  }
  return checked(`"${shell}" /d /s /c "${command}"`, longestShellLine);
}

function checked(line: string, longest: number): string {
  if (line.includes('\0')) throw new GridError('A command holds a NUL character. Remove it.');
  if (line.length <= longest) return line;
  throw new GridError(
    `A command on Windows can be ${longest} characters long. Put it in a script, and send that with --file.`,
  );
}

/** Names are the same whatever their case, and the later one wins. Windows expects them in order. */
export function environmentBlock(...layers: Record<string, string | undefined>[]): string[] {
  const entries = new Map<string, string>();
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer))) {
    if (value === undefined) continue;
    if (!/^[^=\0]+$/.test(name) || value.includes('\0')) {
      throw new GridError(
        `${JSON.stringify(name)} cannot be a variable: it is empty, or holds "=" or a NUL character.`,
      );
    }
    entries.set(name.toUpperCase(), `${name}=${value}`);
  }
  return [...entries.keys()].sort().map((name) => entries.get(name)!);
}
