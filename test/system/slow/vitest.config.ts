import { defineConfig } from 'vitest/config';
import usual from '../../../vitest.config.ts';

// These end-to-end tests need no root, but would make `npm test` too long.
export default defineConfig({ test: { ...usual.test, include: ['test/system/slow/*.test.ts'] } });
