// Real displays for tests and benchmarks. Nothing here depends on the test runner: call `stop` when done.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { utimesSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

/** Cuts a process off from the desktop and the logind of whoever runs the tests. */
export const noDesktop = {
  DISPLAY: '',
  WAYLAND_DISPLAY: '',
  XDG_SESSION_TYPE: '',
  XDG_SESSION_ID: '',
  RUNTIME_DIRECTORY: '',
  DBUS_SESSION_BUS_ADDRESS: 'unix:path=/nonexistent',
  DBUS_SYSTEM_BUS_ADDRESS: 'unix:path=/nonexistent',
};

export interface Desktop {
  /** Add these to the environment of an agent or a helper that is to watch this display. */
  env: Record<string, string>;
  server: ChildProcess;
  /** Input, as from a person. */
  touch(): Promise<void>;
  stop(): Promise<void>;
}

export const run = promisify(execFile);

/** Ends a child, even a frozen one, and lets it remove its sockets. */
export async function stopProcess(child: ChildProcess) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill();
  child.kill('SIGCONT');
  await once(child, 'exit');
}

/** The first thing that a child prints. */
export function firstOutput(child: ChildProcess) {
  return new Promise<string>((resolve, reject) => {
    child.stdout!.once('data', (data) => resolve(String(data).trim()));
    child.once('error', reject).once('exit', (status) => reject(new Error(`${child.spawnfile} ended with ${status}`)));
  });
}

/** An Xvfb. It reads as idle a second after the last input. */
export async function startDesktop(args: string[] = [], number = randomInt(100, 59_000)): Promise<Desktop> {
  // Not the lowest free number, which the next test would take while this one's agent still looks for its display.
  const options = [`:${number}`, '-displayfd', '1', '-noreset', '-nolisten', 'tcp', '-screen', '0', '64x64x8'];
  const server = spawn('Xvfb', [...options, ...args], { stdio: ['ignore', 'pipe', 'ignore'] });
  const env = { ...noDesktop, DISPLAY: `:${await firstOutput(server)}` };
  return {
    env,
    server,
    async touch() {
      await run('xdotool', ['key', 'shift'], { env: { ...process.env, ...env } });
    },
    stop: () => stopProcess(server),
  };
}

const terminalProgram = `
import os, sys, tty
master, slave = os.openpty()
tty.setraw(slave)
print(os.ttyname(slave), flush=True)
for order in sys.stdin:
    source, sink = (master, slave) if order == 'type\\n' else (slave, master)
    os.write(source, b'x')
    os.read(sink, 1)
    print('done', flush=True)
`;

/** A pty, as an SSH login has, whose last input was an hour ago. */
export async function startTerminal() {
  const owner = spawn('/usr/bin/python3', ['-u', '-c', terminalProgram], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: owner.stdout })[Symbol.asyncIterator]();
  const path: string = (await lines.next()).value;
  const anHourAgo = new Date(Date.now() - 3_600_000);
  utimesSync(path, anHourAgo, anHourAgo);
  async function order(what: string) {
    owner.stdin.write(`${what}\n`);
    await lines.next();
  }
  return {
    path,
    name: path.replace('/dev/', ''),
    type: () => order('type'),
    print: () => order('print'),
    stop: () => stopProcess(owner),
  };
}
