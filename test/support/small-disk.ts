import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';

/** Needs root. */
export function mountSmallDisk(dir: string) {
  mkdirSync(dir, { recursive: true });
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=48m', 'tmpfs', dir]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', dir]));
  const ballast = join(dir, 'ballast');
  return {
    fill: () =>
      expect(
        spawnSync('dd', ['if=/dev/zero', `of=${ballast}`, 'bs=4k'], {
          env: { ...process.env, LC_ALL: 'C' },
        }).stderr.toString(),
      ).toMatch(/No space/),
    free: () => rmSync(ballast),
  };
}
