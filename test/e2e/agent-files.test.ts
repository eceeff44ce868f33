// A real agent's side of files, against a real coordinator.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { outputsOf, submitCommand } from '../support/file-jobs.ts';
import { startGrid, testPolicy } from '../support/grid.ts';
import { testNeeding } from '../support/needs.ts';
import { agentBin } from '../support/processes.ts';

testNeeding(
  ['bwrap'],
  'an output whose upload a pause cut short is delivered after a restart, and then goes',
  async () => {
    const grid = await startGrid({ policy: testPolicy({ max_transfer: '200KB/s' }) });
    const agent = await grid.startAgent();
    const desk = (order) => grid.spawn([process.execPath, agentBin, order, '--data', agent.dataDir]).ended;
    const sizesIn = (...path) =>
      readdirSync(join(...path), { recursive: true }).map((name) => statSync(join(...path, name)).size);
    const id = await submitCommand(
      grid.api,
      ['sh', '-c', 'date +%s%3N; head -c 3000000 /dev/zero'],
      { a: '' },
      '{path}',
    );
    await expect.poll(() => Math.max(...sizesIn(grid.dataDir, 'files'))).toBeGreaterThan(50_000);
    await desk('pause');
    await expect
      .poll(async () => (await grid.api.call('listFiles', { id, from: 0, limit: 1 }))[0].state)
      .toBe('waiting');
    await expect.poll(() => Math.max(...sizesIn(agent.dataDir, 'outbox'))).toBeGreaterThan(0);
    await agent.kill();
    const killedAtMs = Date.now();

    await grid.applyPolicy(testPolicy());
    // It takes the one slot, so that the record cannot run a second time.
    await submitCommand(grid.api, ['sleep', '1000'], { b: '' }, undefined, { priority: 9 });
    await grid.startAgent({ name: agent.name });
    await desk('resume');
    await expect.poll(async () => (await grid.job(id)).state).toBe('done');
    const { a } = await outputsOf(grid.api, id);
    expect([a.length, Number.parseInt(a) < killedAtMs]).toEqual([3_000_014, true]);
    await expect.poll(() => readdirSync(join(agent.dataDir, 'outputs'))).toEqual([]);
  },
);
