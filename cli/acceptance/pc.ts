// What the acceptance check needs of the PC that it runs on.
import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { GridError } from '@idlegrid/basics';

export interface Pc {
  /** The installed idlegrid-agent. */
  agent: string;
  /** A folder whose files every account of the PC may read. */
  sharedDir: string;
  /** A command of the system's own that copies {in} to {out}. */
  copyCommand: string[];
  /** Whatever of the agent is on the PC. */
  traces(): Promise<string[]>;
  install(link: string): Promise<void>;
  uninstall(): Promise<void>;
  countRunners(): Promise<number>;
  /** Does what a person who wants the PC back would, and says what that was. */
  disturb(): Promise<string>;
  readLog(): Promise<string>;
}

type Options = SpawnOptions & { input?: string };

/** Runs a program to its end, whatever its status. */
export async function attempt(
  [program, ...args]: string[],
  { input, ...options }: Options = {},
): Promise<{ status: unknown; stdout: string; stderr: string }> {
  const child = spawn(program!, args, { windowsHide: true, ...options, stdio: 'pipe' });
  child.stdin.on('error', () => {}).end(input);
  const [[status], stdout, stderr] = await Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]);
  return { status, stdout, stderr };
}

/** Gives the program's standard output. */
export async function run(command: string[], options?: Options): Promise<string> {
  const { status, stdout, stderr } = await attempt(command, options);
  if (status === 0) return stdout;
  throw new GridError(`It ended with ${String(status)}: ${(stderr || stdout).trim().slice(-1000)}`);
}
