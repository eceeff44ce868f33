import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { clearScratch, makeScratch, runChild, scratchPrefixFor } from './child-client.ts';

function inOwnTemporaryFolder() {
  const folder = tempDir();
  vi.stubEnv('TMPDIR', folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  return folder;
}
const clientOf = (dataDir: string, command?: string[]) => ({
  command,
  linkFor: String,
  scratchPrefix: scratchPrefixFor(dataDir),
});

test('a child that is stopped as it writes is gone before its folder is', async () => {
  const folder = inOwnTemporaryFolder();
  const writes = `for (let n = 0; n < 1e6; n++) fs.writeFileSync(path.join(os.tmpdir(), process.pid + '-' + (n % 50)), '')`;
  const stop = new AbortController();
  const run = runChild(
    clientOf('grid', [process.execPath, '-e', writes]),
    { secret: '', takeBack() {} },
    [],
    stop.signal,
  );
  const written = () => readdirSync(folder, { recursive: true, encoding: 'utf8' });
  await expect.poll(() => written().length).toBeGreaterThan(1);
  const pid = Number(/(\d+)-\d+$/.exec(written().at(-1)!)![1]);
  stop.abort();
  await expect(run).rejects.toThrow('aborted');
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  expect(written()).toEqual([]);
});

test("a start removes what a crash has left, and nothing of another coordinator's", async () => {
  const folder = inOwnTemporaryFolder();
  await makeScratch(clientOf('grid'));
  await makeScratch(clientOf('other'));
  await clearScratch(clientOf('grid'));
  expect(readdirSync(folder)).toEqual([expect.stringContaining(scratchPrefixFor('other'))]);
});
