import { expect, onTestFinished, test, vi } from 'vitest';
import { retryWhileHeld } from './held-files.ts';

const waited = vi.hoisted(() => ({ ms: 0 }));
vi.mock('node:timers/promises', () => ({ setTimeout: async (ms) => void (waited.ms += ms) }));

/** An action that fails so many times, on a pretended system. */
function failing(platform, code, times) {
  const real = process.platform;
  Object.defineProperty(process, 'platform', { value: platform });
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: real }));
  waited.ms = 0;
  return vi.fn(() => {
    if (times-- > 0) throw Object.assign(new Error(code), { code });
  });
}

test.each(['EPERM', 'EACCES', 'EBUSY'])('on Windows, %s is tried again until it passes', async (code) => {
  const action = failing('win32', code, 3);
  await retryWhileHeld('out.csv', action);
  expect(action).toHaveBeenCalledTimes(4);
});

test('a file that stays held is named after about ten seconds', async () => {
  await expect(retryWhileHeld('out.csv', failing('win32', 'EPERM', Infinity))).rejects.toThrow(/out\.csv.*Excel/);
  expect(Math.round(waited.ms / 1000)).toBe(10);
});

test.each([
  ['win32', 'ENOENT'],
  ['linux', 'EPERM'],
])('on %s, %s fails at once', async (platform, code) => {
  await expect(retryWhileHeld('out.csv', failing(platform, code, 1))).rejects.toMatchObject({ code });
});
