// A coordinator that lasts as long as the check, on loopback, and the idlegrid command as its admin.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { GridError, messageOf } from '@idlegrid/basics';
import { childCommand } from '@idlegrid/installation';
import type { AgentSummary } from '@idlegrid/protocol';
import { run } from './pc.ts';

/** Long enough for a slow PC on which every rung of the sandbox must time out. */
const patienceMs = 5 * 60_000;
/** The PC's load, memory, disk and battery are not what is being checked. */
const lenient = {
  idle_after: '0s',
  max_other_cpu: '100%',
  keep_free_memory: '0MB',
  keep_free_disk: '0MB',
  on_battery: true,
};

export class TrialGrid {
  readonly dir: string;
  readonly signal: AbortSignal;
  link = '';
  #policy: Record<string, unknown> = lenient;

  constructor(dir: string, signal: AbortSignal) {
    this.dir = dir;
    this.signal = signal;
  }

  /** The coordinator is stopped with `resources`. */
  async serve(resources: AsyncDisposableStack): Promise<void> {
    const [node, ...script] = childCommand(process.execPath);
    const data = join(this.dir, 'grid');
    const env = { ...process.env, IDLEGRID_DATABASE: undefined, IDLEGRID_WEBHOOK: undefined };
    const args = [...script, 'serve', '--data', data, '--listen', '127.0.0.1:0'];
    const coordinator = spawn(node!, args, { env, stdio: ['ignore', 'ignore', 'pipe'], windowsHide: true });
    const ended = once(coordinator, 'exit');
    resources.defer(async () => {
      coordinator.kill();
      await ended;
    });
    let said = '';
    coordinator.stderr.setEncoding('utf8').on('data', (more: string) => (said = (said + more).slice(-2000)));
    await this.until('the coordinator', async () => coordinator.exitCode !== null || said.includes('is listening'));
    if (coordinator.exitCode !== null) throw new GridError(`The coordinator did not start: ${said.trim()}`);
    this.link = (await readFile(join(data, 'admin.link'), 'utf8')).trim();
    await this.changePolicy({});
  }

  /** Gives its standard output. */
  async idlegrid(...args: string[]): Promise<string> {
    const env = { ...process.env, IDLEGRID_LINK: this.link };
    const timeout = AbortSignal.timeout(patienceMs);
    const options = { cwd: this.dir, env, signal: AbortSignal.any([this.signal, timeout]) };
    return run([...childCommand(process.execPath), ...args], options).then(
      (output) => output.trim(),
      (error: unknown) => {
        throw new GridError(`idlegrid ${args[0]}: ${timeout.aborted ? 'It did not end in time.' : messageOf(error)}`);
      },
    );
  }

  async changePolicy(settings: Record<string, unknown>): Promise<void> {
    this.#policy = { ...this.#policy, ...settings };
    const lines = Object.entries(this.#policy).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    await this.idlegrid('policy', 'apply', await this.write('policy.toml', ['[default]', ...lines].join('\n')));
  }

  async agent(): Promise<AgentSummary | undefined> {
    return (JSON.parse(await this.idlegrid('agents', '--json')) as AgentSummary[])[0];
  }

  async write(name: string, content: string | Buffer): Promise<string> {
    await writeFile(join(this.dir, name), content);
    return name;
  }

  async until(what: string, holds: () => Promise<unknown>, everyMs = 250): Promise<void> {
    const deadlineMs = performance.now() + patienceMs;
    while (!(await holds())) {
      if (performance.now() > deadlineMs) throw new GridError(`Waited in vain for ${what}.`);
      await delay(everyMs, undefined, { signal: this.signal });
    }
  }
}
