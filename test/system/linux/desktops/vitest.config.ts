import { defineConfig } from 'vitest/config';
import box from '../vitest.config.ts';

export default defineConfig({ ...box, test: { ...box.test, include: ['test/system/linux/desktops/*.test.ts'] } });
