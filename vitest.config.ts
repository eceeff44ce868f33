import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // test/system needs root or takes minutes, so each of its suites has a script of its own.
    include: [
      '{packages,coordinator,agent,sdk,cli,dashboard,installers}/**/*.test.ts',
      'test/{e2e,simulation}/**/*.test.ts',
    ],
    globalSetup: 'test/support/postgres-run.ts',
    // Tests wait for events. These only bound the wait for one that never comes.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
    maxWorkers: 3,
  },
});
