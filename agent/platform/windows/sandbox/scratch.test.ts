import { copyFileSync, linkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { watchQuotas } from './scratch.ts';

test("a link to one of the task's files takes none of its room, and a copy does", async () => {
  const [source, scratch, disk] = [join(tempDir(), 'cached'), tempDir(), tempDir()];
  writeFileSync(source, Buffer.alloc(2 ** 21));
  const confinement = { files: [{ name: 'model', source }], scratchBytes: 0, diskBytes: 2 ** 20 };
  const quotas = await watchQuotas(confinement, { scratch, disk }, undefined);
  linkSync(source, join(disk, 'link'));
  expect(await quotas.passed()).toBeUndefined();
  copyFileSync(source, join(disk, 'copy'));
  expect(await quotas.passed()).toBe('disk');
});
