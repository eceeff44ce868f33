// Both of these need the CPU, so they share a file, in which they take turns.
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { writeSlowJob } from './slow-job.ts';

test('a hundred SIGKILLs of either side, at random moments of one job, lose and double nothing', async () => {
  const grid = await startGrid();
  const job = writeSlowJob(grid, 30_000, 10);
  const names = ['a', 'b'];
  const agents = await Promise.all(names.map((name) => grid.startAgent({ name })));
  const run = grid.start(job.args);
  const id = (await run.says(/Job (\w+) is submitted/))[1]!;

  let acknowledged = 0;
  for (const [victim, waitMs] of await fc.sample(fc.noBias(fc.tuple(fc.nat(2), fc.nat(500))), {
    seed: 7,
    numRuns: 100,
  })) {
    await pause(waitMs);
    const { done, state } = await grid.job(id);
    expect([done >= acknowledged, state]).toEqual([true, expect.stringMatching(/running|waiting/)]);
    acknowledged = done;
    if (victim === 2) {
      await grid.coordinator.kill();
      await grid.serve();
    } else {
      await agents[victim]!.kill();
      agents[victim] = await grid.startAgent({ name: names[victim], until: false });
    }
  }
  expect(acknowledged).toBeGreaterThan(0);
  await grid.startAgent({ slots: 16 });
  await job.expectWhole(run.ended);
});

test('2,000 agents reconnect at once to a restarted coordinator, and keep their chunks', async () => {
  const grid = await startGrid();
  const program = fileURLToPath(new URL('../../support/pretend-fleet.ts', import.meta.url));
  const fleet = grid.spawn([process.execPath, program, '2000', '3600000'], { env: { IDLEGRID_LINK: grid.link } });
  await fleet.says(/connected/);
  grid.write('task.ts', 'export default (n) => n;');
  await grid.submit(['task.ts', '--range', '1..100000']);
  const working = async () => (await grid.api.call('getFleet', {})).agents.working;
  const leases = async () => /^idlegrid_leases (\d+)/m.exec((await grid.api.call('getMetrics', {})).toString())![1];
  await expect.poll(leases).toBe('4000');

  await grid.coordinator.kill();
  await grid.serve();
  await expect.poll(working, { interval: 500 }).toBe(2000);
  expect([await leases(), fleet.stderr]).toEqual(['4000', '']);
  expect(grid.coordinator.stderr).not.toMatch(/"level":"(warn|error)"/);
});
