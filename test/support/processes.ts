import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const idlegridBin = fileURLToPath(new URL('../../bin/idlegrid.js', import.meta.url));
export const agentBin = fileURLToPath(new URL('../../bin/idlegrid-agent.js', import.meta.url));

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  /** Written to standard input, which is then closed. With `false` it stays open. */
  input?: string | Buffer | false;
}

/** A real process, with all that it has printed. */
export class Running {
  readonly child;
  readonly ended: Promise<{ status: number | string; stdout: string; stderr: string }>;
  stdout = '';
  stderr = '';

  constructor([program, ...args]: string[], { cwd, env, input = '' }: RunOptions = {}) {
    this.child = spawn(program!, args, { cwd, env: { ...process.env, ...env } });
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.child.stdin.on('error', () => {});
    if (input !== false) this.child.stdin.end(input);
    this.ended = once(this.child, 'close').then(([code, signal]) => ({
      status: code ?? signal,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  get pid() {
    return this.child.pid!;
  }

  /** Waits until either stream has printed a match. */
  says(pattern: RegExp) {
    return new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(this.stderr) ?? pattern.exec(this.stdout);
        if (!match) return;
        for (const stream of [this.child.stdout, this.child.stderr]) stream.off('data', look);
        resolve(match);
      };
      for (const stream of [this.child.stdout, this.child.stderr]) stream.on('data', look);
      look();
      void this.ended.then(({ status }) =>
        reject(new Error(`It ended (${status}) without ${pattern}:\n${this.stderr}`)),
      );
    });
  }

  signal(name: NodeJS.Signals) {
    this.child.kill(name);
  }

  kill(name: NodeJS.Signals = 'SIGKILL') {
    this.signal(name);
    return this.ended;
  }
}
