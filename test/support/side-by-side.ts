import { test, vi } from 'vitest';

type Use = <T extends { stop(): unknown }>(starting: T | Promise<T>) => Promise<T>;

/** For tests that mostly wait for a heartbeat or a deadline. What they pass to `use` is stopped when they end. */
export const it = test.extend<{ use: Use }>({
  use: async ({ onTestFinished }, provide) => {
    await provide(async (starting) => {
      const started = await starting;
      onTestFinished(async () => {
        await started.stop();
      });
      return started;
    });
  },
}).concurrent;

/** `expect.poll` cannot tell which of several running tests it belongs to. */
export function eventually<T>(assertion: () => T | Promise<T>) {
  return vi.waitFor(assertion, { timeout: 60_000, interval: 25 });
}
