// An agent under a coordinator of a later release.
import { pack } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { startCore } from '../../test/support/core-rig.ts';

test('it says what it can do, and passes over messages and fields that it does not know', async () => {
  const { all, say, settings, lease, runners, line } = await startCore();
  expect(all('hello')).toMatchObject([
    { abilities: expect.arrayContaining(['command', 'files']), policyKeys: expect.arrayContaining(['window.from']) },
  ]);
  await say({ type: 'prefetch', data: pack('toolkit') }, settings({ motto: 'new' }));
  await lease({ gpus: 0 });
  expect([runners.length, line.connections]).toEqual([1, 1]);
});

test('it never runs a task of an unknown kind, nor its records with the task before', async () => {
  const { agent, lease, runners } = await startCore();
  const [known] = await lease({});
  await lease({ task: { kind: 'container' } });
  expect(runners.flatMap(({ leases }) => leases)).toEqual([known]);
  expect(agent.problem).toMatch(/work.task.kind/);
});

test.for([
  '[default]\nmax_noise = "30dB"',
  '[pool.own]\nmax_noise = "30dB"',
  '[[pool.own.window]]\nweeks = "odd"',
  '[pool.own]\nsandbox = "vm"',
  '[site]\nclosed = true',
])('it stops for a rule that it cannot obey, until that is gone: %j', async (policy) => {
  const { say, settings, lease, runners, capacity } = await startCore();
  await lease({});
  await say(settings({ pools: ['own'], policy }));
  expect(runners[0].killed).toBe(true);
  expect(capacity()).toMatchObject({ slots: 0, reason: expect.stringContaining('upgrade') });
  await say(settings({ pools: ['own'] }));
  expect(capacity().slots).toBe(2);
});

test('it works on where such a rule is for other PCs, or for the coordinator', async () => {
  const { say, settings, capacity } = await startCore();
  const policy = '[pool.own]\ncores = 1\n[pool.other]\nmax_noise = "30dB"\n[fleet]\nmax_power = "9kW"';
  await say(settings({ pools: ['own', 'other'], policy }));
  expect(capacity()).toMatchObject({ slots: 1, reason: '' });
});
