import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { describeNeeding } from '../../test/support/needs.ts';
import { startSlots } from '../../test/support/slots-rig.ts';
import { tempDir } from '../../test/support/temp-dir.ts';
import { loadPlatform } from '../platform/index.ts';
import { scriptRuntime } from '../script-runtime.ts';
import { DiskUse } from './disk-use.ts';
import { realProgramFinder } from './programs.ts';

const [MB, GB] = [2 ** 20, 2 ** 30];
const overflow = expect.stringContaining('wrote more than the 4MB that --disk allows. Raise that');

/** `own` is a program in a folder that the full sandbox does not show. */
async function openFinder(level, local) {
  const dir = tempDir();
  mkdirSync(join(dir, 'agent'));
  const platform = await loadPlatform();
  const sandbox = await platform.openSandbox(join(dir, 'agent'), scriptRuntime(), () => {}, { local });
  onTestFinished(() => sandbox.close());
  const own = join(dir, 'own-tool');
  const finder = realProgramFinder(sandbox, () => ({ level }), local, new AbortController().signal);
  return { sandbox, finder, own, install: () => writeFileSync(own, '#!/bin/sh\n', { mode: 0o755 }) };
}

test('a PC with only the basic sandbox tells a grid of none of its files', async () => {
  const { finder, own, install } = await openFinder('basic', false);
  install();
  expect(await finder.find([own, 'sh'])).toEqual([]);
});

test("a local run finds the user's own program, and notices that it comes", async () => {
  const { finder, own, install } = await openFinder('basic', true);
  const before = await finder.stamp([own]);
  install();
  expect(await finder.stamp([own])).not.toBe(before);
  expect(await finder.find([own])).toEqual([own]);
});

test("a job's path makes the agent look at no place that a task cannot see", async () => {
  const { sandbox } = await openFinder('full', false);
  const paths = ['/net/server/tool', '/usr/../home/someone/tool', '/usr-share/tool', '/usr/lib/R/bin/R'];
  expect(new Set(sandbox.placesOf(paths))).toEqual(new Set([paths[3]]));
});

describeNeeding(['bwrap'], 'in the full sandbox', () => {
  const level = 'full';

  test("programs and modules are told their record's cores", async () => {
    const { command, module, run } = await startSlots({ level, slots: 7 });
    const printing = command(['sh', '-c', 'echo $(nproc) $OPENBLAS_NUM_THREADS $IDLEGRID_CORES'], { cores: 3 });
    const counting = await module(
      `import { availableParallelism } from 'node:os'; export default () => availableParallelism()`,
      { cores: 4 },
    );
    const [printed, counted] = await Promise.all([run(printing, [1]), run(counting, [1])]);
    expect([printed.results[0].output, counted.results[0]]).toEqual(['3 3 3', 4]);
  });

  test('with --disk, scratch space is on the disk and does not count as memory', async () => {
    const { program, run } = await startSlots({ level });
    const work = program('head -c 100M /dev/zero >big && sleep 0.25 && stat -c %s big', { memoryBytes: 64 * MB });
    expect((await run(work, [1])).release.error).toMatchObject({ message: expect.stringContaining('--disk') });
    expect((await run({ ...work, diskBytes: 101 * MB }, [1])).results).toEqual([100 * MB]);
  });

  test('a record that writes more than --disk fails, however quick it is, and its input does not count', async () => {
    const { command, program, run, runFiles } = await startSlots({ level });
    const diskBytes = 4 * MB;
    const writing = command(['sh', '-c', 'sleep 0.25; head -c "$1" /dev/zero >f', 'sh', '{stem}'], { diskBytes });
    const { results } = await runFiles(writing, { '4M.txt': 'x'.repeat(8 * MB), '4200K.txt': 'x' });
    expect(results).toMatchObject([{ output: '' }, { name: 'DiskFull', message: overflow, final: true }]);
    const { release } = await run(program('head -c 9M /dev/zero >f; echo 1', { diskBytes }), [1]);
    expect(release).toMatchObject({ cause: 'crashed', error: { message: overflow } });
  });

  test('a program counts only where a task could start it', async () => {
    const { finder, own, install } = await openFinder(level, false);
    install();
    expect(await finder.find(['sh', '/bin/sh', 'no-such-program', own, '/usr/bin', '/etc/passwd'])).toEqual([
      'sh',
      '/bin/sh',
    ]);
  });
});

test('without --disk, a record may write 32GB and twice its input', () => {
  const use = new DiskUse({ task: { kind: 'command', files: [] }, diskBytes: null, concurrency: 4 });
  use.inputBytes = 20 * GB;
  expect(Math.round((use.confinement.diskBytes + use.extraBytes - use.inputBytes) / GB)).toBe(72);
});
