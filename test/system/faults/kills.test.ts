import { setTimeout as pause } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { writeSlowJob } from './slow-job.ts';

test('a hundred SIGKILLs of either side, at random moments of one job, lose and double nothing', async () => {
  const grid = await startGrid();
  const job = writeSlowJob(grid, 20_000, 10);
  const names = ['a', 'b'];
  const agents = await Promise.all(names.map((name) => grid.startAgent({ name })));
  const run = grid.start(job.args);
  const id = (await run.says(/Job (\w+) is submitted/))[1]!;

  let acknowledged = 0;
  for (const [victim, waitMs] of fc.sample(fc.noBias(fc.tuple(fc.nat(2), fc.nat(500))), { seed: 7, numRuns: 100 })) {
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
