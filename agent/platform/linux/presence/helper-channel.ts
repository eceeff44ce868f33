// All that a helper tells the agent: lines of one word, then its login's id if it knows that. Nothing comes back.
import { join } from 'node:path';

/** `blind` means that the helper is alive but its display does not answer. */
export type Word = 'active' | 'idle' | 'inhibited' | 'blind';

export const longestLine = 64;

export function helperSocketPath(runtimeDir: string, uid: number): string {
  return join(runtimeDir, `helper-${uid}.sock`);
}

export function reportLine(word: Word, login: string | undefined): string {
  const line = `${word} ${login}`;
  return `${login && parseReport(line) ? line : word}\n`;
}

export function parseReport(line: string): { word: Word; login: string | undefined } | undefined {
  const match = /^(active|idle|inhibited|blind)(?: (\w{1,32}))?$/.exec(line);
  return match ? { word: match[1] as Word, login: match[2] } : undefined;
}
