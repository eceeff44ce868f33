import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/system/windows/*.test.ts', '{agent/platform,installers,packages}/windows/**/*.test.ts'],
    globalSetup: 'test/system/windows/prepare.ts',
    // Tests wait for events. These only bound the wait, generously: on an Arm host Wine runs in an emulator.
    testTimeout: 900_000,
    hookTimeout: 400_000,
    expect: { poll: { timeout: 180_000, interval: 250 } },
    fileParallelism: false,
  },
});
