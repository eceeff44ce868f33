import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { describeNeeding } from '../../test/support/needs.ts';
import { tempDir } from '../../test/support/temp-dir.ts';
import { loadPlatform } from '../platform/index.ts';
import { scriptRuntime } from '../script-runtime.ts';
import { prove } from './probe.ts';

/** `weaken` stands between the probe and the real sandbox. */
async function probe(weaken) {
  const dir = tempDir();
  const sandbox = await (await loadPlatform()).openSandbox(dir, scriptRuntime(), () => {}, { dedicated: true });
  onTestFinished(() => sandbox.close());
  const start = (asked) => sandbox.start(asked.level === 'full' ? { ...asked, ...weaken(asked, dir) } : asked);
  const proof = await prove({ start, remedy: () => 'Mend it.' }, dir, new AbortController().signal);
  expect(readdirSync(dir).filter((name) => name.startsWith('idlegrid-probe'))).toEqual([]);
  return proof;
}

const basicWith = (option) => ({ level: 'basic', start: { runner: { nodeOptions: [option] } } });

describeNeeding(['bwrap'], 'the full sandbox', () => {
  test('holds', async () => expect(await probe(() => ({}))).toEqual({ level: 'full' }));
});

test.each([
  ["read the agent's folder", (_, dir) => basicWith(`--allow-fs-read=${dir}`)],
  ['write outside its scratch space', (_, dir) => basicWith(`--allow-fs-write=${dir}`)],
  ['reach the network', () => ({ level: 'basic', network: true })],
  [
    "see the agent's environment",
    ({ env }) => ({
      level: 'basic',
      env: { ...env, [Object.keys(process.env).find((name) => name.startsWith('IDLEGRID_PROBE'))]: '1' },
    }),
  ],
])('a sandbox in which a task could %s fails', async (leak, weaken) => {
  expect(await probe(weaken)).toEqual({ level: 'basic', problem: `a task could ${leak}`, remedy: 'Mend it.' });
});

test('a sandbox that does not start fails with what it printed', async () => {
  const proof = await probe(() => ({ level: 'basic', start: { command: 'echo not permitted >&2; exit 1' } }));
  expect(proof).toMatchObject({ level: 'basic', problem: 'not permitted' });
});
