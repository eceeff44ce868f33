import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Running, type RunOptions } from './processes.ts';
import { tempDir } from './temp-dir.ts';

/** A user's shell: an empty folder, no login, and the machine's own Node on the path, which may be as old as 20. */
export class UserShell {
  readonly dir = tempDir();
  readonly #temporary = tempDir();
  readonly #env = {
    ...Object.fromEntries(
      Object.keys(process.env).flatMap((name) => (name.startsWith('npm_') ? [[name, undefined]] : [])),
    ),
    PATH: process.env
      .PATH!.split(delimiter)
      .filter((folder) => !folder.includes('node_modules'))
      .join(delimiter),
    IDLEGRID_LINK: undefined,
    XDG_CONFIG_HOME: join(this.dir, 'config'),
    TMPDIR: this.#temporary,
  };

  start(command: string[], options: RunOptions = {}) {
    const running = new Running(command, { cwd: this.dir, ...options, env: { ...this.#env, ...options.env } });
    onTestFinished(async () => {
      await running.kill();
    });
    return running;
  }

  run(command: string[], options?: RunOptions) {
    return this.start(command, options).ended;
  }

  /** What Idlegrid has in the shell's temporary folder. */
  get leftovers() {
    return readdirSync(this.#temporary).filter((name) => name.startsWith('idlegrid'));
  }
}
