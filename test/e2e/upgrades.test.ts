// The coordinator among agents and clients of other releases. agent/core/upgrades.test.ts has the agent's side.
import { once } from 'node:events';
import { request } from 'node:https';
import { newId } from '@idlegrid/basics';
import { policyKeys } from '@idlegrid/policy';
import { abilities, agentSocketPath, protocolHeader } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { connect } from '../support/client.ts';
import { commandOf, submitFiles } from '../support/file-jobs.ts';
import { startGrid, testPolicy } from '../support/grid.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

const same = 'export const same = (n) => n;';

test('work waits for an agent that can do it, and both its author and the admin are told', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.enrol(grid, 'old');
  await agent.connect({ hello: { abilities: Object.keys(abilities).filter((each) => each !== 'files') } });
  const files = await submitFiles(grid.api, { 'a.txt': 'a' });
  const call = await client.submit(tasks.same(1));
  const lease = await agent.next('lease');
  expect(lease.job).toBe(call.id);
  await agent.report(lease, 0, ['1']);
  expect((await grid.job(files)).reason).toMatch(/too old to take or give files/);
  expect((await grid.agent('old'))!.warnings).toEqual([expect.stringMatching(/cannot take or give files. Upgrade/)]);

  await agent.connect();
  expect((await agent.next('lease')).job).toBe(files);
  expect((await grid.agent('old'))!.warnings).toEqual([]);
});

test('an agent gets no work while its own policy has a key that it does not know', async () => {
  const inLab = '[pool.lab]\nmax_temperature = "80C"';
  const grid = await startGrid({ policy: testPolicy({}, inLab) });
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.enrol(grid, 'old');
  await agent.connect({ hello: { policyKeys: policyKeys.filter((key) => !/temperature|window.cores/.test(key)) } });
  const job = await client.submit(tasks.same(1));
  const { lease } = await agent.next('lease');

  await grid.api.call('controlAgent', { name: 'old', body: { action: 'pools', pools: ['lab'] } });
  expect(await agent.next('cancel')).toMatchObject({ lease });
  expect((await job.status()).reason).toMatch(/too old to obey the policy's max_temperature/);
  await grid.applyPolicy(testPolicy({}, '[[default.window]]\ncores = 1'));
  expect((await grid.agent('old'))!.warnings).toEqual([expect.stringMatching(/cannot obey the policy's window.cores/)]);
  await grid.applyPolicy(testPolicy());
  expect((await agent.next('lease')).job).toBe(job.id);
});

test("a later agent's messages and fields are passed over, and a later client's are refused", async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.enrol(grid, 'new');
  await agent.connect({ hello: { abilities: [...Object.keys(abilities), 'gpu'], cards: 2 }, capacity: { gpus: 1 } });
  agent.send({ type: 'temperatures', data: Buffer.from('hot') });
  const job = await client.submit(tasks.same(1));
  await agent.report(await agent.next('lease'), 0, ['1']);
  expect(await job.result()).toBe(1);

  const plan = { kind: 'map', id: newId(), task: 0, input: { from: 'upload' } };
  for (const body of [
    { tasks: [{ ...commandOf(), gpu: 1 }], plans: [plan] },
    { tasks: [commandOf()], plans: [{ ...plan, gpu: 1 }] },
    { tasks: [commandOf()], plans: [{ kind: 'group', jobs: [plan], gpu: 1 }] },
    { tasks: [commandOf()], plans: [{ ...plan, options: { gpu: 1 } }] },
  ]) {
    await expect(grid.api.call('submit', { body })).rejects.toThrow(/does not know "gpu".*upgrade the coordinator/);
  }
});

test('an agent of release 0.1.0 is told to upgrade, and is listed as outdated until it has', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.start(grid, 'pc');
  agent.socket.terminate();
  await expect.poll(() => grid.agent('pc')).toMatchObject({ state: 'offline', outdated: false });
  const headers = {
    authorization: `Bearer ${agent.credential}`,
    [protocolHeader]: 1,
    connection: 'upgrade',
    upgrade: 'websocket',
  };
  const knock = request(`https://${grid.address}${agentSocketPath}`, { headers, rejectUnauthorized: false }).end();
  const [response] = await once(knock, 'response');
  expect((await response.toArray()).join('')).toMatch(/Upgrade the agent/);
  expect((await grid.run(['agents'])).stdout).toMatch(
    /RELEASE[^]*pc +offline .*outdated[^]*! pc: The agent is outdated/,
  );
  const job = await client.submit(tasks.same(1));
  expect((await job.status()).reason).toMatch(/too old to run modules/);

  await agent.connect();
  expect((await agent.next('lease')).job).toBe(job.id);
  expect(await grid.agent('pc')).toMatchObject({ outdated: false });
});
