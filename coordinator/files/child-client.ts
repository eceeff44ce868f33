// The coordinator parses no user's table, and writes none: a child process does, as a client.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { GridError } from '@idlegrid/basics';

export interface ChildClient {
  /** The idlegrid command, whose hidden `feed` and `export` do the work. */
  command: string[] | undefined;
  /** A link that reaches this coordinator from its own machine. */
  linkFor: (secret: string) => string;
}

export interface Loan {
  secret: string;
  takeBack: () => void;
}

/** The lent secret works for as long as the child runs. `said` is the end of its standard error. */
export async function runChild(
  client: ChildClient,
  loan: Loan,
  args: string[],
  signal: AbortSignal,
): Promise<{ succeeded: boolean; said: string }> {
  try {
    const [program, ...command] = client.command ?? [];
    if (program === undefined) throw new GridError('this coordinator reads and writes no files.');
    const env = { ...process.env, IDLEGRID_LINK: client.linkFor(loan.secret) };
    const child = spawn(program, [...command, ...args], {
      env,
      signal,
      killSignal: 'SIGKILL',
      windowsHide: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let said = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => (said = (said + text).slice(-2000)));
    const [status] = await once(child, 'close');
    return { succeeded: status === 0, said: said.trim() };
  } finally {
    loan.takeBack();
  }
}
