// All that passes between a helper and the agent, in lines. The helper sends one word, its login's id if it knows that,
// and whether it can keep the PC awake. The agent answers only whether it should.
import { join } from 'node:path';

/** `blind` means that the helper is alive but its display does not answer. */
export type Word = 'active' | 'idle' | 'inhibited' | 'blind';

export interface Report {
  word: Word;
  login: string | undefined;
  canKeepAwake: boolean;
}

export const longestLine = 64;
export const orders = { stayAwake: 'stay-awake', maySleep: 'may-sleep' };

export function helperSocketPath(runtimeDir: string, uid: number): string {
  return join(runtimeDir, `helper-${uid}.sock`);
}

export function reportLine({ word, login = '', canKeepAwake }: Report): string {
  return `${word}${/^\w{1,32}$/.test(login) ? ` ${login}` : ''}${canKeepAwake ? ' keeps-awake' : ''}\n`;
}

export function parseReport(line: string): Report | undefined {
  const match = /^(active|idle|inhibited|blind)(?: (\w{1,32}))?( keeps-awake)?$/.exec(line);
  return match ? { word: match[1] as Word, login: match[2], canKeepAwake: match[3] !== undefined } : undefined;
}
