import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { readTable } from '../proc.ts';
import { lowestPriority } from './priority.ts';

test.runIf(existsSync('/proc/self/autogroup'))(
  'the autogroup is lifted until the last killed tree has gone',
  async () => {
    const keeper = spawn('sleep', ['600'], { detached: true });
    const priority = lowestPriority(keeper.pid, undefined);
    onTestFinished(() => {
      priority.close();
      keeper.kill();
    });
    const nice = () => readTable(`/proc/${keeper.pid}/autogroup`).trim().split(' ').at(-1);
    await expect.poll(nice).toBe('19');
    const [first, second] = [priority.hurry(), priority.hurry()];
    await expect.poll(nice).toBe('0');
    first();
    expect(nice()).toBe('0');
    second();
    await expect.poll(nice).toBe('19');
  },
);

test('doctor tells when the slice has lost its low weight', () => {
  const sliceDir = join(tempDir(), 'idlegrid.slice');
  mkdirSync(sliceDir);
  writeFileSync(join(sliceDir, 'cpu.weight'), '100\n');
  const priority = lowestPriority(process.pid, { sliceDir });
  expect(priority.check().ok).toBe(true);
  writeFileSync(join(sliceDir, 'cpu.idle'), '0\n');
  expect(priority.check()).toMatchObject({ ok: false, remedy: expect.stringContaining('systemctl revert') });
});
