import { writeFileSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { defaultDataDir, makePrivateDir } from './folders.ts';

vi.mock('node:os', { spy: true });
vi.mock('node:fs/promises', { spy: true });
afterEach(() => vi.unstubAllEnvs());

function homeOn(type) {
  const home = tempDir();
  vi.stubEnv('XDG_STATE_HOME', home);
  vi.mocked(statfs).mockResolvedValue({ type });
  return join(home, 'idlegrid-agent');
}

async function startOn(host) {
  vi.mocked(hostname).mockReturnValue(host);
  const dataDir = defaultDataDir();
  await makePrivateDir(dataDir);
  return dataDir;
}

test('PCs that share a home on NFS keep a folder each, and the first keeps what was there', async () => {
  const usual = homeOn(0x6969);
  await makePrivateDir(join(usual, 'outbox'));
  writeFileSync(join(usual, 'identity.json'), '{}');
  for (let round = 0; round < 2; round++) {
    expect([await startOn('one'), await startOn('two')]).toEqual([usual, `${usual}-two`]);
  }
  await expect(makePrivateDir(usual)).rejects.toThrow('belongs to the agent on one');
});

test('a PC with a local home keeps its folder when it is renamed', async () => {
  const usual = homeOn(0xef53);
  expect([await startOn('one'), await startOn('two')]).toEqual([usual, usual]);
});
