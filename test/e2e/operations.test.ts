import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { api } from '@idlegrid/protocol';
import { group, map } from '@idlegrid/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { connect, upTo } from '../support/client.ts';
import { startGrid, testPolicy } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { pcMark, startMarkedAgent } from '../support/odd-pc.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

const same = 'export const same = (n) => n;';
const onSqlite = process.env.IDLEGRID_TEST_DATABASE !== 'postgres';

test('one switch pauses the whole grid, and it outlasts a restart', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.start(grid, 'pc');
  const job = await client.submit(tasks.same(1));
  const { lease } = await agent.next('lease');
  await grid.api.call('pauseFleet', { body: { paused: true } });
  expect((await agent.next('cancel')).lease).toBe(lease);

  await grid.coordinator.kill();
  await grid.serve();
  await agent.connect();
  expect(await job.status()).toMatchObject({ chunks: [], reason: expect.stringMatching(/paused the whole grid/) });
  await grid.api.call('pauseFleet', { body: { paused: false } });
  await agent.report(await agent.next('lease'), 0, ['1']);
  expect(await job.result()).toBe(1);
});

test('policies are versioned, and a bad or outdated one changes nothing', async () => {
  const grid = await startGrid();
  const agent = await ScriptedAgent.start(grid, 'pc');
  await agent.next('settings');
  const text = testPolicy({ cores: '50%' });
  await grid.api.call('applyPolicy', { body: { text, replaces: 1 } });
  expect((await agent.next('settings')).policy).toBe(text);
  await expect(grid.applyPolicy('[default]\nidle_aftr = "5m"')).rejects.toThrow(/idle_after/);
  await expect(grid.api.call('applyPolicy', { body: { text: testPolicy(), replaces: 1 } })).rejects.toThrow(
    /has changed/,
  );
  expect(await grid.api.call('getPolicy', {})).toMatchObject({ version: 2, text });
  expect((await grid.api.call('listPolicies', {})).map(({ version }) => version)).toEqual([2, 1, 0]);
});

test('the audit log, metrics, activity and the API description tell what happened', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.start(grid, 'pc');
  const job = await client.submit(map(tasks.same, [1]));
  await agent.report(await agent.next('lease'), 0, ['1']);
  await grid.api.call('controlAgent', { name: 'pc', body: { action: 'pools', pools: ['lab'] } });
  await expect(job.pause()).rejects.toThrow(/already ended/);

  const { task } = (await agent.next('work')).work;
  const audit = await grid.api.call('listAudit', {});
  expect(audit.map(({ action }) => action)).toEqual([
    'set pools',
    'submit',
    'enrol agent',
    'create token',
    'apply policy',
  ]);
  expect(audit[1]).toMatchObject({
    who: expect.stringMatching(/^admin \(/),
    detail: `job ${job.id}: code ${task.kind === 'module' && task.code.hash}`,
  });
  expect((await grid.api.call('getMetrics', {})).toString()).toMatch(/^idlegrid_agents\{state="ready"\} 1$/m);
  expect(
    (await grid.api.call('getActivity', { span: 'day' })).some(({ recordsPerSecond }) => recordsPerSecond > 0),
  ).toBe(true);
  expect(await grid.api.call('listContributions', { id: job.id })).toEqual([{ agent: 'pc', records: 1 }]);

  const description: any = await grid.api.call('getOpenApi', {});
  const operations = Object.values<any>(description.paths).flatMap((methods) => Object.values<any>(methods));
  expect(operations.map(({ operationId }) => operationId).toSorted((a, b) => (a < b ? -1 : 1))).toEqual(
    Object.keys(api).toSorted(),
  );
  for (const [, pointer] of JSON.stringify(description).matchAll(/"\$ref":"#\/([^"]+)"/g)) {
    expect(
      pointer!.split('/').reduce((inner, key) => inner?.[key], description),
      pointer,
    ).toBeDefined();
  }
});

test('the webhook hears of ended and failed jobs and of a silent fleet, also after a refusal', async () => {
  const heard: any[] = [];
  let requests = 0;
  const listener = createServer((request, response) => {
    void request.toArray().then((parts) => {
      if (requests++ > 0) heard.push(JSON.parse(parts.join('')));
      response.writeHead(requests === 1 ? 503 : 200).end();
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => listener.close().closeAllConnections());
  await once(listener, 'listening');
  const url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/secret-path`;
  const grid = await startGrid({ serveArgs: ['--webhook', url, '--silent-after', '3s'] });
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.start(grid, 'pc');

  const done = await client.submit(group().with({ name: 'nightly' }));
  await client.submit(tasks.same(1).with({ retries: 0 }));
  await agent.failCall('Its input could not be read: salary 90000');
  const whole = await client.submit(group(tasks.same(2)).with({ name: 'whole' }));
  await client.job((await agent.next('lease')).job).cancel();
  agent.socket.terminate();
  await expect
    .poll(() => heard.map(({ event }) => event).slice(-4))
    .toEqual(['job.ended', 'job.failed', 'job.failed', 'fleet.silent']);
  expect(heard.at(-4).job).toMatchObject({ id: done.id, name: 'nightly', state: 'done' });
  expect(heard.at(-3).text).toMatch(/`same`.* failed, because its task threw an error/);
  expect(heard.at(-2).job).toMatchObject({ id: whole.id, cause: 'a part of it was cancelled' });
  expect(grid.coordinator.stderr).toContain('webhook will be tried again: it answered 503');
  expect(JSON.stringify(heard) + grid.coordinator.stderr).not.toMatch(/salary|secret-path/);
});

test("a job's time left allows for a window that is closed", async () => {
  const opens = new Date(Date.now() + 6 * 3_600_000).toISOString().slice(11, 16);
  const closes = new Date(Date.now() + 12 * 3_600_000).toISOString().slice(11, 16);
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, same);
  const agent = await ScriptedAgent.start(grid, 'pc');
  const job = await client.submit(map(tasks.same, upTo(1000)));
  await job.uploaded;
  const [running, reserve] = [await agent.next('lease'), await agent.next('lease')];
  await agent.report(running, 0, ['0']);
  await grid.applyPolicy(
    testPolicy({ timezone: 'UTC' }, `[[default.window]]\ndays = "mon-sun"\nfrom = "${opens}"\nto = "${closes}"`),
  );
  agent.send(
    { type: 'capacity', capacity: { slots: 0, memoryBytes: 2 ** 32, reason: 'outside its window', sandbox: 'full' } },
    ...[running, reserve].map(({ lease }) => ({ type: 'release', lease, release: { cause: 'returned' } }) as const),
  );
  await expect.poll(async () => (await job.status()).chunks).toEqual([]);
  expect((await job.status()).remainingMs! / 3_600_000).toBeCloseTo(6, 0);
});

// With PostgreSQL, the space is that of the database's own server.
if (onSqlite) {
  test('deleting a job gives its space back', async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(grid, same);
    const bytes = () =>
      readdirSync(grid.dataDir).reduce((sum, name) => sum + statSync(join(grid.dataDir, name)).size, 0);
    const job = await client.submit(
      map(
        tasks.same,
        upTo(2000).map(() => randomBytes(7500).toString('base64')),
      ),
    );
    await job.uploaded;
    expect(bytes()).toBeGreaterThan(15e6);
    await expect(job.delete()).rejects.toThrow(/Cancel it first/);
    await job.cancel();
    await job.delete();
    await expect.poll(bytes).toBeLessThan(2e6);
  });

  test('with the disk nearly full, new jobs are refused', async () => {
    const grid = await startGrid({ serveArgs: ['--keep-free-disk', '1000TB'] });
    const { client } = await connect(grid, same);
    await expect(client.submit(group())).rejects.toThrow(/takes no new jobs/);
    expect((await grid.api.call('getFleet', {})).warnings).toEqual([expect.stringMatching(/disk/)]);
  });
}

describeNeeding(['bwrap'], '--verify', () => {
  const source = `
    const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
    export const square = async (n) => (await pause(), ${pcMark} === 7 ? -1 : n * n);
    export const random = async () => (await pause(), Math.random());`;

  test("benches the PC that is outvoted, and redoes that PC's part", async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(grid, source);
    await startMarkedAgent(grid, 'wrong', 7);
    const job = await client.submit(map(tasks.square, upTo(200)).with({ verify: 0.05 }));
    await expect.poll(async () => (await job.status()).reason).toMatch(/waits for a second PC/);
    await startMarkedAgent(grid, 'second', 22);
    await expect.poll(async () => (await job.status()).reason).toMatch(/waits for a third/);
    await grid.coordinator.kill();
    await grid.serve();
    await startMarkedAgent(grid, 'third', 22);

    expect(await Array.fromAsync(job.results())).toEqual(upTo(200).map((n) => n * n));
    expect((await job.status()).verification).toMatchObject({ wrongAgents: ['wrong'], unrepeatable: false });
    const benched = (await grid.api.call('listAgents', {})).filter(({ reason }) => reason.includes('benched'));
    expect(benched.map(({ name }) => name)).toEqual(['wrong']);
  });

  test('stops where the task is not repeatable, benches nobody, and is refused with the network', async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(grid, source);
    await Promise.all(upTo(3).map(() => grid.startAgent()));
    const job = await client.submit(map(tasks.random, upTo(200)).with({ verify: 0.05 }));
    expect(await job.result()).toMatchObject({ results: 200 });
    expect((await job.status()).verification).toEqual({ confirmed: 0, wrongAgents: [], unrepeatable: true });
    expect((await grid.api.call('listAgents', {})).filter(({ reason }) => reason.includes('benched'))).toEqual([]);
    await expect(client.submit(map(tasks.random, [1]).with({ verify: 0.05, network: true }))).rejects.toThrow(
      /network/,
    );
  });
});
