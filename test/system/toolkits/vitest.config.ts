import { defineConfig } from 'vitest/config';

// These install real packages from conda-forge and npm. They need root, to mount a small disk and to hide Python.
export default defineConfig({
  test: {
    include: ['test/system/toolkits/*.test.ts'],
    testTimeout: 400_000,
    hookTimeout: 400_000,
    expect: { poll: { timeout: 120_000, interval: 50 } },
    maxWorkers: 2,
  },
});
