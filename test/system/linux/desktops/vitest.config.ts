import { defineConfig } from 'vitest/config';
import box from '../vitest.config.ts';

export default defineConfig({
  ...box,
  test: {
    ...box.test,
    include: ['test/system/linux/desktops/*.test.ts'],
    // The first run installs two whole desktops into its image, which can take a quarter of an hour.
    hookTimeout: 2_400_000,
  },
});
