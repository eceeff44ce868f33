/** Time, handed to the scheduler and the agent's core so that a test can drive it. */
export interface Clock {
  /** Milliseconds that only go forward. Every interval is measured with these. */
  elapsedMs(): number;
  /** Milliseconds since 1970. They can jump. */
  epochMs(): number;
  /** Calls back once, and returns the function that cancels the call. */
  after(ms: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  elapsedMs: () => performance.now(),
  epochMs: () => Date.now(),
  after(ms, callback) {
    if (ms <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timeout = setTimeout(callback, ms);
    return () => clearTimeout(timeout);
  },
};

/** Calls back at an interval until the returned function is called. */
export function every(clock: Clock, ms: number, callback: () => void): () => void {
  const beat = (): void => {
    cancel = clock.after(ms, beat);
    callback();
  };
  let cancel = clock.after(ms, beat);
  return () => cancel();
}

/** The wait before a further try. The cap is low so that a blip costs little; jitter spreads a fleet out. */
export function backOffMs(failures: number, random: () => number = Math.random): number {
  return Math.min(4000, 100 * 2 ** failures) * (0.5 + random() / 2);
}
