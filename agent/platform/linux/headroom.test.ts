import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { busyCpuMs, openHeadroom } from './headroom.ts';
import { readTable } from './proc.ts';

const nothing = { programs: [], temperature: false };

test('busy time leaves out idle, disk waits, stolen time, and cores that are not ours', () => {
  const stat = 'cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 1 2 3 1000 1000 4 5 1000 1 0\ncpu1 70 0 0 0 0 0 0 0 0 0\nintr 5';
  expect(busyCpuMs(stat, (cpu) => cpu === 0)).toBe(150);
  expect(busyCpuMs(stat, () => true)).toBe(850);
});

describe.runIf(process.platform === 'linux')('headroom', () => {
  test('reports memory, disk and a CPU time that grows', async () => {
    const headroom = openHeadroom(tempDir());
    const first = await headroom.sample({ programs: [], temperature: true });
    expect(first.freeMemoryBytes).toBeGreaterThan(0);
    expect(first.freeMemoryBytes).toBeLessThan(first.totalMemoryBytes);
    expect(first.totalMemoryBytes).toBeLessThanOrEqual(totalmem());
    expect(first.freeDiskBytes).toBeGreaterThan(0);
    await expect.poll(async () => (await headroom.sample(nothing)).busyCpuMs).toBeGreaterThan(first.busyCpuMs);
  });

  test('counts only the cores that the agent may use', () => {
    const cpu = /Cpus_allowed_list:\s*(\d+)/.exec(readTable('/proc/self/status'))[1];
    const source = `import { openHeadroom } from ${JSON.stringify(join(import.meta.dirname, 'headroom.ts'))};
      console.log(JSON.stringify(await openHeadroom('.').sample(${JSON.stringify(nothing)})));`;
    const output = execFileSync('taskset', ['-c', cpu, process.execPath, '--input-type=module', '--eval', source]);
    expect(JSON.parse(output).cores).toBe(1);
  });

  test('finds a blocking program by its whole name, however long', async () => {
    const dir = tempDir();
    const name = `Video Conference ${process.pid}`;
    writeFileSync(join(dir, name), '#!/bin/sh\necho; read end', { mode: 0o755 });
    const program = spawn(join(dir, name));
    onTestFinished(() => void program.kill());
    await once(program.stdout, 'data');
    const find = async (...programs) => (await openHeadroom(dir).sample({ ...nothing, programs })).blockingProgram;
    expect(await find('no-such-program', `${name.toUpperCase()}.exe`)).toBe(`${name.toUpperCase()}.exe`);
    expect(await find(`${name} Updater`, 'Video')).toBeUndefined();
  });
});
