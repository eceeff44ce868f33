import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { allowedCpusOf, choose, improve } from './cpus.ts';
import { openSandbox } from './index.ts';

const all = availableParallelism();
/** It asks for every CPU, and then computes in two processes. */
const greedy = 'taskset -cp 0-1023 $$ >/dev/null; burn() { while :; do :; done; }; burn & burn & echo; wait';

async function open(level) {
  const runtime = { executable: process.execPath, files: [], args: (options) => options };
  const sandbox = await openSandbox(tempDir(), runtime, console.warn, { dedicated: true });
  onTestFinished(() => sandbox.close());
  const trees = [];
  const room = { files: [], env: {}, memoryBytes: 2 ** 28, scratchBytes: 2 ** 20, network: false };
  return {
    sandbox,
    startGreedy: async () => {
      const tree = await sandbox.start({ ...room, level, start: { command: greedy } });
      await new Promise((begun) => tree.stdout.once('data', begun));
      trees.push(tree);
      return tree;
    },
    /** The first process of a tree only waits for it. */
    cpusInReach: () => new Set(trees.flatMap((tree) => tree.pids().slice(1)).flatMap(allowedCpusOf)).size,
    coresUsed: async () => {
      const [cpuMs, atMs] = [sandbox.usage().cpuMs, performance.now()];
      await sleep(600);
      return (sandbox.usage().cpuMs - cpuMs) / (performance.now() - atMs);
    },
  };
}

describeNeeding(['bwrap', 'taskset'], "without a cgroup's quota", () => {
  test.skipIf(all < 2)('all trees together keep to the cores, cannot widen them, and follow a change', async () => {
    const { sandbox, startGreedy, cpusInReach, coresUsed } = await open('full');
    sandbox.limitCores(1);
    await Promise.all([startGreedy(), startGreedy()]);
    expect(cpusInReach()).toBe(1);
    expect(await coresUsed()).toSatisfy((cores) => cores > 0 && cores < 1.15);
    sandbox.limitCores(all);
    await expect.poll(cpusInReach).toBe(all);
    sandbox.limitCores(1);
    await expect.poll(cpusInReach).toBe(1);
  });

  test.skipIf(all < 2)('at the basic level, a program that chooses other CPUs is brought back', async () => {
    const { sandbox, startGreedy, cpusInReach } = await open('basic');
    sandbox.limitCores(1);
    await startGreedy();
    await expect.poll(cpusInReach).toBe(1);
  });

  test.skipIf(all < 2)('the CPUs of frozen trees are not reviewed until they thaw', async () => {
    const { sandbox, startGreedy, cpusInReach } = await open('full');
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    sandbox.limitCores(1);
    const tree = await startGreedy();
    tree.freeze();
    const searches = vi.spyOn(tree, 'pids');
    vi.advanceTimersByTime(10_000);
    expect(searches).not.toHaveBeenCalled();
    vi.useRealTimers();
    execFileSync('taskset', ['-cp', '0-1023', String(tree.pids().at(-1))]);
    tree.thaw();
    await expect.poll(cpusInReach).toBe(1);
  });
});

describe('the choice of CPUs', () => {
  // Two fast cores of two threads each, and two slow ones.
  const cpus = ['a', 'a', 'b', 'b', 'c', 'd'].map((core, number) => ({ number, core, speed: number < 4 ? 5 : 3 }));
  const numbers = (chosen) => chosen?.map(({ number }) => number);
  const after = (chosen, busy, ownMs) =>
    numbers(
      improve(
        chosen.map((number) => cpus[number]),
        cpus,
        { spent: ({ number }) => ({ busyMs: 0, plainMs: 0, ...busy[number] }), spanMs: 1000, ownMs },
      ),
    );
  const [ours, theirs] = [{ busyMs: 1000 }, { busyMs: 1000, plainMs: 950 }];

  test('takes whole cores before their second threads, the fastest first', () => {
    expect([2, 5].map((count) => numbers(choose(count, cpus)))).toEqual([
      [0, 2],
      [0, 2, 4, 5, 1],
    ]);
  });

  test('gives up the CPU that another program has taken, for a free one', () => {
    expect(after([0, 2], { 0: ours, 2: theirs, 3: theirs }, 1050)).toEqual([0, 4]);
  });

  test('stays where the work has its CPUs to itself, or no other is free', () => {
    expect(after([0, 2], { 0: ours, 2: ours }, 1950)).toBeUndefined();
    expect(
      after(
        [0],
        cpus.map(() => theirs),
        50,
      ),
    ).toBeUndefined();
  });
});
