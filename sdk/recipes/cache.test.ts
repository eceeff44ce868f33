import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { cacheLimits, kept } from './cache.ts';

let root: string;
beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', tempDir());
  root = join(process.env.XDG_CACHE_HOME!, 'idlegrid/recipes');
  onTestFinished(() => void vi.unstubAllEnvs());
});

const maker = (value: string) =>
  vi.fn(async ({ archive }) => {
    writeFileSync(archive, value);
    return value;
  });

test('a build waits for the one before it, and takes its result', async () => {
  const { promise: held, resolve: release } = Promise.withResolvers();
  const { promise: started, resolve: start } = Promise.withResolvers();
  const first = kept('key', () => (start(), held.then(() => 'first')), {});
  await started;
  const make = maker('second');
  const second = kept('key', make, { onNote: release });
  expect((await Promise.all([first, second])).map(({ value }) => value)).toEqual(['first', 'first']);
  expect(make).not.toHaveBeenCalled();
});

test('a killed build holds up nobody, and leaves nothing', async () => {
  const script = `import { kept } from ${JSON.stringify(new URL('cache.ts', import.meta.url))};
    await kept('key', ({ archive }) => new Promise(() => { fs.writeFileSync(archive, 'half'); process.kill(process.pid, 9); }), {});`;
  await once(spawn(process.execPath, ['--input-type=module', '-e', `import fs from 'node:fs'; ${script}`]), 'exit');
  expect(readdirSync(root)).toEqual([expect.stringMatching(/^draft-/)]);
  expect((await kept('key', maker('whole'), {})).value).toBe('whole');
  expect(readdirSync(root)).toEqual([expect.not.stringMatching(/^draft-/)]);
});

test('a failure is not kept, and a damaged entry is made again', async () => {
  await expect(kept('key', () => Promise.reject(new Error('no')), {})).rejects.toThrow('no');
  const { archive } = await kept('key', maker('one'), {});
  expect((await kept('key', maker('two'), {})).value).toBe('one');
  truncateSync(archive, 1);
  expect((await kept('key', maker('three'), {})).value).toBe('three');
});

test('past its limit it drops what was used longest ago, but nothing that may be in use', async () => {
  const large = async ({ archive }) => {
    writeFileSync(archive, '');
    truncateSync(archive, Math.floor(cacheLimits.entriesBytes * 0.4));
    return 1;
  };
  const archives = [];
  for (const key of ['used again', 'old', 'older']) archives.push((await kept(key, large, {})).archive);
  expect(archives.map(existsSync)).toEqual([true, true, true]);
  for (const [place, daysAgo] of [9, 1, 2].entries())
    utimesSync(dirname(archives[place]), 0, Date.now() / 1000 - daysAgo * 86_400);
  await kept('used again', large, {});
  await kept('new', maker('small'), {});
  expect(archives.map(existsSync)).toEqual([true, true, false]);
});
