import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../test/support/temp-dir.ts';

test('a confined process writes in its folders, and through no link out of them', ({ skip }) => {
  const root = tempDir();
  for (const folder of ['out/drafts', 'secret']) mkdirSync(join(root, folder), { recursive: true });
  symlinkSync(join(root, 'secret'), join(root, 'out/link'));
  const script = `
    import { renameSync, writeFileSync } from 'node:fs';
    import { confineWrites } from ${JSON.stringify(new URL('landlock.ts', import.meta.url))};
    if (!confineWrites(['out', 'missing'])) process.exit(3);
    writeFileSync('out/drafts/a', '');
    renameSync('out/drafts/a', 'out/a');
    for (const write of [() => writeFileSync('out/link/a', ''), () => renameSync('out/a', 'out/link/a')])
      try { write() } catch ({ code }) { console.log(code) }`;
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd: root,
    encoding: 'utf8',
  });
  skip(status === 3, 'this kernel has no Landlock');
  expect([status, stdout], stderr).toEqual([0, 'EACCES\nEACCES\n']);
  expect(readdirSync(join(root, 'secret'))).toEqual([]);
});
