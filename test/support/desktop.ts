// Real displays for tests and benchmarks. Nothing here depends on the test runner: call `stop` when done.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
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

/** An Xvfb on a free display number, unless `args` names one. It reads as idle a second after the last input. */
export async function startDesktop(args: string[] = []): Promise<Desktop> {
  const server = spawn(
    'Xvfb',
    [...args, '-displayfd', '1', '-noreset', '-nolisten', 'tcp', '-screen', '0', '64x64x8'],
    {
      stdio: ['ignore', 'pipe', 'ignore'],
    },
  );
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
