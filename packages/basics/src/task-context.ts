/** What a task can learn of, and ask for, the record that it is working on. */
export interface TaskContext {
  /** The same on every attempt at this record, so it can make a side effect safe to repeat. */
  readonly id: string;
  readonly params: Readonly<Record<string, string>>;
  /** The last state given to `checkpoint` by an earlier attempt, on any PC. */
  readonly restored: unknown;
  /** Where to write this record's output, in a job whose output has placeholders. A folder exists already. */
  readonly out: string;
  /** The path of a file that was sent with the task. */
  file(name: string): string;
  progress(done: number, total: number): void;
  /** Saves JSON state, which the next attempt gets as `restored`. */
  checkpoint(state: unknown): void;
  /** Adds time to this record's timeout. */
  extendDeadline(ms: number): void;
  /** Ends this attempt and asks for another. It uses up a retry only with `countRetry`. */
  restart(options?: { delay?: number | string; countRetry?: boolean }): never;
}

/** A runner puts a function that returns the current context under this global key. */
export const contextKey = Symbol.for('idlegrid.context');
