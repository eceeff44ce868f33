import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: join(import.meta.dirname, '../../..'),
  test: {
    include: ['test/system/linux/*.test.ts'],
    // Runners really are last in line, so on a loaded machine each step can take most of a minute.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
    // The first builds the image that the next uses.
    fileParallelism: false,
    // Each test carries on from the one before it.
    bail: 1,
  },
});
