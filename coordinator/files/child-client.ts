// The coordinator parses no user's table, and writes none: a child process does, as a client.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';

export interface ChildClient {
  /** The idlegrid command, whose hidden `errand` and `export` do the work. */
  command: string[] | undefined;
  /** A link that reaches this coordinator from its own machine. */
  linkFor: (secret: string) => string;
}

export interface Loan {
  secret: string;
  takeBack: () => void;
}

export interface ChildEnding {
  succeeded: boolean;
  /** The end of its standard error. */
  said: string;
}

/**
 * The lent secret works for as long as the child runs. It has a temporary folder of its own, which goes even if it is killed.
 * Its standard input stays open after `input`, so that it can tell when the coordinator has gone.
 */
export async function runChild(
  client: ChildClient,
  loan: Loan,
  args: string[],
  signal: AbortSignal,
  { env, input = '' }: { env?: NodeJS.ProcessEnv; input?: string } = {},
): Promise<ChildEnding> {
  await using tidying = new AsyncDisposableStack();
  tidying.defer(loan.takeBack);
  const [program, ...command] = client.command ?? [];
  if (program === undefined) throw new GridError('this coordinator reads and writes no files.');
  const temporary = await mkdtemp(join(tmpdir(), 'idlegrid-child-'));
  tidying.defer(() => rm(temporary, { recursive: true, force: true, maxRetries: 5 }).catch(() => {}));
  const child = spawn(program, [...command, ...args], {
    env: { ...process.env, ...env, TMPDIR: temporary, TEMP: temporary, IDLEGRID_LINK: client.linkFor(loan.secret) },
    signal,
    killSignal: 'SIGKILL',
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  child.stdin.on('error', () => {}).write(input); // One that ends early says why itself.
  let said = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (said = (said + text).slice(-2000)));
  const [status] = await once(child, 'close');
  return { succeeded: status === 0, said: said.trim() };
}
