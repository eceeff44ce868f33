// Text terminals. The kernel moves a terminal's access time when a program reads input from it; output leaves it alone.
import { readdirSync, statSync } from 'node:fs';
import type { Login } from './logins.ts';

/** To hide the rhythm of typing, the kernel moves it only once in each period of this length. */
const stepMs = 8000;

export class Terminals {
  /** The latest moment at which there may have been input, by `performance.now()`. It can lie ahead. */
  lastInputMs = -Infinity;
  /** A login's terminal is hidden from the agent. */
  hidden = false;
  #seen = new Map<string, { accessedMs: number; inputMs: number }>();

  get count(): number {
    return this.#seen.size;
  }

  poll(paths: string[]): void {
    const seen = new Map<string, { accessedMs: number; inputMs: number }>();
    this.hidden = false;
    for (const path of paths) {
      const accessedMs = inspect(path)?.atimeMs;
      // A pty goes with its connection, a moment before its login does.
      if (accessedMs === undefined) this.hidden ||= !path.startsWith('/dev/pts/');
      else seen.set(path, { accessedMs, inputMs: this.#inputMs(path, accessedMs) });
    }
    this.#seen = seen;
    this.lastInputMs = Math.max(...seen.values().map(({ inputMs }) => inputMs));
  }

  /** The calendar is consulted only at first sight, so that a corrected clock cannot pass for idle time. */
  #inputMs(path: string, accessedMs: number): number {
    const before = this.#seen.get(path);
    if (before?.accessedMs === accessedMs) return before.inputMs;
    const ageMs = before ? 0 : Math.max(0, Date.now() - accessedMs);
    return performance.now() - ageMs + stepMs - (accessedMs % stepMs);
  }
}

/** logind often does not know an SSH login's terminal. Then each of that user's ptys may be it. */
export function terminalsOf(logins: Login[]): string[] {
  const named = logins.filter(({ terminal }) => terminal).map(({ terminal }) => `/dev/${terminal}`);
  const uids = new Set(logins.filter(({ terminal }) => !terminal).map(({ uid }) => uid));
  if (uids.size === 0) return named;
  return [...named, ...devices('/dev/pts', /^\d+$/).filter((path) => uids.has(inspect(path)?.uid ?? -1))];
}

export function allTerminals(): string[] {
  return [...devices('/dev', /^tty(S?[1-9]\d*|S0)$/), ...devices('/dev/pts', /^\d+$/)];
}

function devices(dir: string, pattern: RegExp): string[] {
  const names = inspect(dir) ? readdirSync(dir) : [];
  return names.filter((name) => pattern.test(name)).map((name) => `${dir}/${name}`);
}

function inspect(path: string): { atimeMs: number; uid: number } | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}
