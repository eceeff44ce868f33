import { renameSync, mkdirSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { startCoordinator } from '@idlegrid/coordinator';
import { systemClock } from '@idlegrid/basics';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { startGrid, TestGrid } from '../../support/grid.ts';
import { agentBin } from '../../support/processes.ts';
import { writeSlowJob } from './slow-job.ts';

test('an agent says that the certificate has expired, and comes back once it is renewed', async () => {
  // The coordinator's clock is a year behind, and its minutes pass quickly.
  let behindMs = 365 * 86_400_000;
  const after = (ms: number, callback: () => void) => systemClock.after(ms === 60_000 ? 50 : ms, callback);
  const clock = { ...systemClock, epochMs: () => Date.now() - behindMs, after };
  const grid = new TestGrid([]);
  const start = (port: number) =>
    startCoordinator({ dataDir: grid.dataDir, listen: { host: '127.0.0.1', port }, quiet: true, clock });
  const coordinator = await start(0);
  onTestFinished(() => coordinator.close());
  const admin = new Endpoint(parseLink(coordinator.adminLink));
  onTestFinished(() => admin.close());
  const renewed = () => admin.call('whoAmI', {}).then(() => true, String);
  expect(await renewed()).toMatch(/certificate has expired/);

  behindMs = 0;
  await expect.poll(renewed).toBe(true);
  const { link } = await admin.call('createToken', { body: { role: 'agent', pools: [], many: false } });
  const runAgent = () => grid.spawn([process.execPath, agentBin, 'run', '--join', link, '--data', 'pc', '--dedicated']);
  const first = runAgent();
  await first.says(/Connected as/);
  await first.kill();

  behindMs = 365 * 86_400_000;
  const fresh = async () => {
    const endpoint = new Endpoint(parseLink(coordinator.adminLink));
    return endpoint
      .call('whoAmI', {})
      .then(() => 'valid', String)
      .finally(() => endpoint.close());
  };
  await expect.poll(fresh).toMatch(/expired/);
  const agent = runAgent();
  await agent.says(/certificate has expired/);
  behindMs = 0;
  await agent.says(/Connected as/);
});

test('a PC whose runtime has been removed, as antivirus does, is at fault and no record is', async () => {
  const grid = await startGrid();
  const tools = join(grid.dir, 'tools');
  mkdirSync(tools);
  const node = join(tools, 'node');
  copyFileSync(process.execPath, node);
  const link = await grid.createLink({ role: 'agent' });
  await grid
    .spawn([node, agentBin, 'run', '--join', link, '--data', 'damaged', '--name', 'damaged', '--dedicated'])
    .says(/Ready for work/);
  await grid.startAgent({ name: 'sound' });
  renameSync(node, `${node}.quarantined`);

  const job = writeSlowJob(grid, 500, 1);
  await job.expectWhole(grid.run(job.args));
  const [{ id }] = (await grid.api.call('listJobs', {})) as [{ id: string }];
  expect(await grid.api.call('listContributions', { id })).toEqual([{ agent: 'sound', records: 500 }]);
  const excuse = { agent: 'damaged', text: expect.stringMatching(/could not start/) };
  expect(await grid.api.call('getLogs', { id })).toContainEqual(expect.objectContaining(excuse));
});
