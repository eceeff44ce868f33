// Real records are held: a real X server, sandbox and coordinator. Each must first run long enough to be worth it.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { longRecordMs } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { familyOf, readTable, statOf } from '../../../agent/platform/linux/proc.ts';
import { startDesktop } from '../../support/desktop.ts';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { agentBin } from '../../support/processes.ts';

const inUse = { hold_for: '1h', idle_after: '1h' };

async function openOffice(slots) {
  const [grid, desktop] = await Promise.all([
    startGrid({ policy: testPolicy({ hold_for: '1h', idle_after: '1s' }) }),
    startDesktop(),
  ]);
  onTestFinished(() => desktop.stop());
  const agent = await grid.startAgent({ dedicated: false, slots, env: desktop.env });
  const pidsOf = (pattern) =>
    familyOf(agent.pid)
      .map(({ pid }) => pid)
      .filter((pid) => pattern.test(readTable(`/proc/${pid}/cmdline`)));
  return {
    grid,
    desktop,
    agent,
    pidsOf,
    desk: async (order) =>
      (await grid.spawn([process.execPath, agentBin, order, '--data', agent.dataDir]).ended).stdout,
    /** Waits until so many processes have run for long enough, and gives them. */
    whenLong: async (pattern, count) => {
      await expect.poll(() => pidsOf(pattern)).toHaveLength(count);
      const sinceMs = performance.now();
      await expect.poll(() => performance.now() - sinceMs).toBeGreaterThan(longRecordMs);
      return pidsOf(pattern);
    },
  };
}

const isStopped = (pid) => statOf(pid)?.stopped;

describeNeeding(['bwrap', 'Xvfb', 'xdotool'], 'holding', () => {
  test('input freezes a command, which outlasts a restart and goes on with its files', async () => {
    const { grid, desktop, agent, desk, whenLong } = await openOffice(1);
    mkdirSync(join(grid.dir, 'in'));
    const contents = Array.from({ length: 8 }, (_, at) => `${at}`.repeat(600_000));
    contents.forEach((content, at) => grid.write(`in/${at}.txt`, content));
    // The first waits for a signal, so the test decides when it ends.
    const script = 'if [ $1 = 0 ]; then sleep 777 & wait; fi; cat $2';
    const run = grid.start([
      'run',
      '--each',
      'in',
      '--output',
      'out/{name}',
      '--retries',
      '0',
      '--',
      'sh',
      '-c',
      script,
      'sh',
      '{stem}',
      '{in}',
    ]);
    const [sleeper] = await whenLong(/^sleep.777/, 1);
    const [{ id }] = await grid.api.call('listJobs', {});

    await desktop.touch();
    await grid.applyPolicy(testPolicy(inUse));
    await expect.poll(() => grid.job(id)).toMatchObject({ state: 'waiting', chunks: [{ count: 1, held: true }] });
    expect(isStopped(sleeper)).toBe(true);
    expect(await desk('status')).toMatch(/is waiting: in use.*\nIt holds 1 unfinished record in [\d.]+MB of memory/);
    expect((await grid.run(['agents'])).stdout).toMatch(/in use; holding 1 record in [\d.]+MB/);

    await grid.coordinator.kill();
    await grid.serve();
    expect((await grid.run(['job', id])).stdout).toMatch(
      new RegExp(
        `held in the memory of ${agent.name}[^]*Interrupted +\\d times? \\(\\d held\\), which cost no work\\.[^]*1\\.\\.1 .* held`,
      ),
    );
    await grid.applyPolicy(testPolicy({ hold_for: '1h' }));
    await expect.poll(() => isStopped(sleeper)).toBe(false);
    process.kill(sleeper, 'SIGKILL');
    expect(await run.ended).toMatchObject({ status: 0 });
    expect(contents.filter((content, at) => grid.read(`out/${at}.txt`) !== content)).toEqual([]);
    expect((await grid.job(id)).interruptions).toMatchObject({ lostMs: 0, remedy: null });
  });

  test('a held tree is killed when it runs again, and the rest when the desk asks', async () => {
    const { grid, desk, pidsOf, whenLong } = await openOffice(2);
    const id = await grid.submit([
      '--range',
      '1..2',
      '--retries',
      '0',
      '--exec',
      "sh -c 'while :; do :; done' spinner; true",
    ]);
    const spinners = await whenLong(/^sh\0-c\0while.*spinner/, 2);
    await grid.applyPolicy(testPolicy({ ...inUse, cores: 0 }));
    await expect.poll(async () => (await grid.api.call('listAgents', {}))[0].held?.records).toBe(2);
    const cpuMs = statOf(spinners[1]).cpuMs;

    // The agent repeats its own signals just after a freeze.
    await expect.poll(() => !statOf(spinners[0])?.running || !process.kill(spinners[0], 'SIGCONT')).toBe(true);
    expect(statOf(spinners[1])).toMatchObject({ stopped: true, cpuMs: expect.closeTo(cpuMs, -2) });
    expect(await desk('free')).not.toContain('holds');
    await expect.poll(() => pidsOf(/spinner/)).toEqual([]);
    await expect.poll(async () => (await grid.job(id)).chunks).toEqual([]);
    expect((await grid.run(['job', id])).stdout).toMatch(
      /Interrupted +2 times \(2 held\), which cost \d+s of work\. .*hold_memory/,
    );
  });
});
