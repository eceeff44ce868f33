// Questions before an order that is hard to take back. A script is never asked.
import { createInterface } from 'node:readline/promises';
import { GridError } from '@idlegrid/basics';

export const yesOption = ['--yes', 'do not ask first, as is done on a terminal'] as const;

export interface YesFlag {
  yes?: boolean;
}

export function mayAsk({ yes }: YesFlag): boolean {
  return !yes && process.stdin.isTTY && process.stderr.isTTY;
}

/** Unless the answer is yes, it throws `otherwise`. */
export async function confirm(question: string, otherwise: string): Promise<void> {
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D end the question with an error.
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  if (!/^y(es)?$/i.test(answer.trim())) throw new GridError(otherwise);
}
