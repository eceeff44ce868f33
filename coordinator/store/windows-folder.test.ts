// Scripts stand in for Windows's two tools, so this shows what they are asked, and not what they do.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { closeWindowsFolder } from './windows-folder.ts';

function withTools(scripts: { whoami: string; icacls: string }) {
  const root = tempDir();
  mkdirSync(join(root, 'System32'));
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(join(root, 'System32', `${name}.exe`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  vi.stubEnv('SystemRoot', root);
  onTestFinished(() => void vi.unstubAllEnvs());
  return root;
}

const whoami = String.raw`printf '"office\\S-1-1-0","S-1-5-21-7-8-9-1001"\r\n'`;

test('the folder is granted to its account, the system and the administrators alone', async () => {
  const root = withTools({ whoami, icacls: 'echo "$@" > "$SystemRoot/asked"' });
  await closeWindowsFolder(root);
  expect(readFileSync(join(root, 'asked'), 'utf8')).toBe(
    `${root} /inheritance:r /grant:r *S-1-5-21-7-8-9-1001:(OI)(CI)F *S-1-5-18:(OI)(CI)F *S-1-5-32-544:(OI)(CI)F\n`,
  );
});

test.for([
  { whoami: 'true', icacls: 'true' },
  { whoami, icacls: 'exit 5' },
])('a folder that cannot be closed is refused', async (scripts) => {
  await expect(closeWindowsFolder(withTools(scripts))).rejects.toThrow('to other users');
});
