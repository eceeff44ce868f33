import { defineConfig } from 'vitest/config';

// These need root, to mount small disks and to make network namespaces.
export default defineConfig({
  test: {
    include: ['test/system/faults/*.test.ts'],
    testTimeout: 400_000,
    expect: { poll: { timeout: 120_000, interval: 50 } },
    maxWorkers: 3,
  },
});
