import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { sha256 } from '@idlegrid/basics';
import { decodeFrame, pack, StoredPiece } from '@idlegrid/protocol';
import { chain, map } from '@idlegrid/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { connect, upTo } from '../support/client.ts';
import { startGrid, testPolicy } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { recordsOf, ScriptedAgent, type Leased } from '../support/scripted-agent.ts';

const double = 'export const double = (n: number) => n * 2;';
const doubled = (lease: Leased) => recordsOf(lease).map((n) => String(n * 2));

async function gridWithJob(records: number, settings = {}) {
  const grid = await startGrid({ policy: testPolicy({ network: true }) });
  const { client, tasks } = await connect(grid, double);
  const job = await client.submit(map(tasks.double, upTo(records)).with(settings));
  await job.uploaded;
  return { grid, client, tasks, job };
}

test('chunks start small, grow with the measured speed, and shrink toward the end', async () => {
  const { grid, job } = await gridWithJob(20_000);
  const agent = await ScriptedAgent.start(grid, 'pc');
  const sizes = [];
  for (let done = 0; done < 20_000; done += sizes.at(-1)!) {
    const lease = await agent.next('lease');
    sizes.push(lease.count);
    await agent.report(lease, lease.first, doubled(lease));
  }
  expect(sizes[0]).toBeLessThanOrEqual(4);
  expect(Math.max(...sizes)).toBeGreaterThan(2000);
  expect(sizes.at(-1)).toBeLessThan(100);
  expect(await Array.fromAsync(job.results())).toEqual(upTo(20_000).map((n) => n * 2));
});

test("a lost agent's chunk runs elsewhere, and its late piece fills only the gaps", async () => {
  const { grid, job } = await gridWithJob(8, { network: true });
  const lost = await ScriptedAgent.start(grid, 'lost');
  const [first, second] = [await lost.next('lease'), await lost.next('lease')];
  expect([first.first, first.count]).toEqual([0, 4]);
  lost.socket.terminate();
  await expect.poll(async () => (await job.status()).chunks).toEqual([]);

  const heir = await ScriptedAgent.start(grid, 'heir');
  const again = await heir.next('lease');
  expect(again.first).toBe(0);
  await heir.report(again, 0, ['"heir"']);
  await lost.connect({ leases: [first.lease, second.lease], capacity: { slots: 0, reason: 'in use' } });
  const failure = '!{"name":"Error","message":"stale","final":true}';
  expect((await lost.report(first, 0, ['"lost"', '"lost"', failure])).refusal).toBeUndefined();
  lost.send({
    type: 'release',
    lease: first.lease,
    release: { cause: 'crashed', alone: true, error: { name: 'Error', message: 'stale' } },
  });
  lost.send({ type: 'release', lease: second.lease, release: { cause: 'returned' } });

  await heir.report(
    again,
    1,
    upTo(again.count - 1).map(() => '"heir"'),
  );
  while ((await job.status()).state !== 'done') {
    const lease = await heir.next('lease');
    await heir.report(
      lease,
      lease.first,
      upTo(lease.count).map(() => '"heir"'),
    );
  }
  expect(await Array.fromAsync(job.results())).toEqual(['heir', 'lost', ...upTo(6).map(() => 'heir')]);
});

test('a resent piece charges its failure once, across a restart too', async () => {
  const { grid, job } = await gridWithJob(8, { retries: 1 });
  const agent = await ScriptedAgent.start(grid, 'pc');
  const lease = await agent.next('lease');
  const lines = ['!{"name":"Error","message":"once"}', '2'];
  await agent.report(lease, 0, lines);
  await grid.coordinator.kill();
  await grid.serve();
  await agent.connect({ leases: [lease.lease] });
  await agent.report(lease, 0, lines);
  expect(await job.status()).toMatchObject({ results: 1, rejected: 0 });
  expect((await job.status()).chunks).toContainEqual(expect.objectContaining({ first: 0, count: 1, attempt: 2 }));
});

test('a hold and the cost of interruptions outlast a restart, whatever figures an agent gives', async () => {
  const { grid, job } = await gridWithJob(8);
  await grid.applyPolicy(testPolicy({ hold_for: '1h' }));
  const agent = await ScriptedAgent.start(grid, 'pc');
  const [{ lease }, other] = [await agent.next('lease'), await agent.next('lease')];
  agent.send(
    { type: 'capacity', capacity: { slots: 0, memoryBytes: 2 ** 32, reason: 'in use', sandbox: 'full' } },
    { type: 'release', lease: other.lease, release: { cause: 'yielded', lostMs: 90_000 } },
    { type: 'held', lease, end: 1, workMs: Number.MAX_SAFE_INTEGER, memoryBytes: 2 ** 28 },
  );
  await expect.poll(async () => (await job.status()).interruptions?.count).toBe(2);
  await grid.coordinator.kill();
  await grid.serve();
  expect(await job.status()).toMatchObject({
    state: 'waiting',
    chunks: [{ first: 0, count: 1, held: true }],
    interruptions: { count: 2, held: 1, lostMs: 90_000, remedy: expect.stringContaining('hold_memory') },
  });
  expect((await grid.agent('pc'))!.held).toEqual({ records: 1, memoryBytes: 2 ** 28 });
});

test('a late chunk is given to a free agent too, unless its job uses the network', async () => {
  const grid = await startGrid({ policy: testPolicy({ network: true }) });
  const { client, tasks } = await connect(grid, double);
  const slow = await ScriptedAgent.enrol(grid, 'slow');
  await slow.connect({ capacity: { slots: 2 } });
  const jobs = await client.submitMany([true, false].map((network) => map(tasks.double, [1]).with({ network })));
  const held = [await slow.next('lease'), await slow.next('lease')];
  slow.send(...held.map(({ lease }) => ({ type: 'started', lease }) as const));
  const free = await ScriptedAgent.enrol(grid, 'free');
  await free.connect({ capacity: { slots: 2 } });

  // With nothing to measure the slow agent by, a chunk is late only after a minute. Two quick ones give a measure.
  const quick = await client.submitMany([true, false].map((network) => tasks.double(1).with({ network })));
  for (const _ of quick) {
    const lease = await free.next('lease');
    await free.report(lease, 0, ['2']);
  }
  const calls = await client.submitMany([true, false].map((network) => tasks.double(2).with({ network })));
  const stuck = [await free.next('lease'), await free.next('lease')];
  free.send(...stuck.map(({ lease }) => ({ type: 'started', lease }) as const));
  for (const lease of held) await slow.report(lease, 0, ['2']);
  await Promise.all(jobs.map((job) => job.finished()));

  const copy = await slow.next('lease');
  expect(copy.job).toBe(calls[1]!.id);
  await slow.report(copy, 0, ['4']);
  expect(await calls[1]!.result()).toBe(4);
  expect((await free.next('cancel')).lease).toBe(stuck.find(({ job }) => job === copy.job)!.lease);
  expect((await calls[0]!.status()).chunks.map(({ agent }) => agent)).toEqual(['free']);
});

test('work goes out by priority, then in fair shares, and only to its pool', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, double);
  const settings = [{}, {}, { priority: 5 }, { priority: 9, pool: 'lab' }];
  const [older, younger, urgent, lab] = await client.submitMany(
    settings.map((each, place) => map(tasks.double, upTo(place === 2 ? 1 : 1000)).with(each)),
  );
  await Promise.all([older, younger, urgent, lab].map((job) => job!.uploaded));
  const agent = await ScriptedAgent.enrol(grid, 'pc');
  await agent.connect({ capacity: { slots: 3 } });
  const order = [];
  for (const _ of upTo(5)) order.push((await agent.next('lease')).job);
  expect(order).toEqual([urgent, older, younger, older, younger].map((job) => job!.id));

  expect((await lab!.status()).reason).toMatch(/No agent is in the pool "lab"/);
  expect((await (await ScriptedAgent.start(grid, 'bench', ['lab'])).next('lease')).job).toBe(lab!.id);
});

test("one call's new priority leaves its like alone", async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, double);
  const [buried, usual] = await client.submitMany([tasks.double(1), tasks.double(2)]);
  const low = await client.submit(tasks.double(3).with({ priority: -1 }));
  await buried!.prioritise(-5);
  const agent = await ScriptedAgent.enrol(grid, 'pc');
  await agent.connect({ capacity: { slots: 3 } });
  const order = [];
  for (const _ of upTo(3)) order.push((await agent.next('lease')).job);
  expect(order).toEqual([usual!.id, low.id, buried!.id]);
});

test('a waiting job says why', async () => {
  const { grid, client, tasks, job } = await gridWithJob(10);
  const reasonOf = async (waiting: typeof job) => (await waiting.status()).reason;
  expect(await reasonOf(job)).toMatch(/No PC has joined/);
  const agent = await ScriptedAgent.enrol(grid, 'pc');
  expect(await reasonOf(job)).toMatch(/No agent is online/);
  await agent.connect({ capacity: { slots: 0, reason: 'in use', memoryBytes: 2 ** 30 } });
  expect(await reasonOf(job)).toMatch(/No PC is free: in use \(1\)/);
  expect(await reasonOf(await client.submit(tasks.double(1).with({ memory: '2GB' })))).toMatch(
    /fits no agent.*2GB.*1GB/,
  );
  await grid.applyPolicy(testPolicy());
  expect(await reasonOf(await client.submit(tasks.double(1).with({ network: true })))).toMatch(/needs the network/);
  await job.pause();
  expect(await job.status()).toMatchObject({ state: 'paused', reason: expect.stringContaining('resume') });
});

test('the transfer cap holds leases back', async () => {
  const grid = await startGrid({ policy: testPolicy({ max_transfer: '10KB/s' }) });
  const { client, tasks } = await connect(grid, double);
  const large = upTo(3).map(() => Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString('hex'));
  const jobs = await client.submitMany(large.map((text) => tasks.double(text)));
  const agent = await ScriptedAgent.enrol(grid, 'pc');
  await agent.connect({ capacity: { slots: 4 } });
  const holders = async () =>
    (await Promise.all(jobs.map((job) => job.status()))).filter(({ chunks }) => chunks.length > 0).length;
  expect(await holders()).toBe(1);
  await grid.applyPolicy(testPolicy());
  expect(await holders()).toBe(3);
});

test('an input that breaks off fails its job, and retry refuses it', async () => {
  const grid = await startGrid();
  const { client, tasks } = await connect(grid, double);
  const job = await client.submit(
    map(
      tasks.double,
      (async function* () {
        yield 1;
        throw new Error('the disk fell out');
      })(),
    ),
  );
  await expect(job.result()).rejects.toThrow(/the disk fell out/);
  await expect(job.retry()).rejects.toThrow(/only a part of its input/);
  await expect(grid.api.call('getOutcomes', { id: job.id, from: 0 })).rejects.toThrow(/not whole/);
});

test('a client without zstd, as on Node 20, gets its outcomes in brotli', async () => {
  const { grid, job } = await gridWithJob(4);
  const agent = await ScriptedAgent.start(grid, 'pc');
  const results = upTo(4).map((n) => `"${String(n).repeat(600_000)}"`);
  for (let index = 0; index < 4;) {
    const lease = await agent.next('lease');
    for (; index < lease.first + lease.count; index++) await agent.report(lease, index, [results[index]]);
  }
  await job.finished();
  const received = [];
  while (received.length < 4) {
    const frame = await grid.api.call('getOutcomes', { id: job.id, from: received.length, codec: 'brotli' });
    received.push(...decodeFrame(frame, StoredPiece).map(({ data }) => data));
  }
  expect(received.map(sha256)).toEqual(results.map((result) => sha256(pack(`${result}\n`, 'brotli'))));
});

test('a second coordinator on the same folder is refused', async () => {
  const grid = await startGrid();
  const { status, stderr } = await grid.run(['serve', '--data', grid.dataDir, '--listen', '127.0.0.1:0']);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/already serving/)]);
  expect(await grid.api.call('listJobs', {})).toEqual([]);
});

describeNeeding(['bwrap'], 'with real agents', () => {
  test('retry redoes only the rejected records', async () => {
    const grid = await startGrid({ policy: testPolicy({ network: true }) });
    const asked: number[] = [];
    let mended = false;
    const service = createServer((request, response) => {
      const n = Number(request.url!.slice(1));
      asked.push(n);
      response.writeHead(mended || n % 10 !== 3 ? 200 : 500).end();
    }).listen(0, '127.0.0.1');
    onTestFinished(() => service.close().closeAllConnections());
    await once(service, 'listening');
    const { client, tasks } = await connect(
      grid,
      `export async function ask(n) {
        if (!(await fetch('http://127.0.0.1:${(service.address() as AddressInfo).port}/' + n)).ok) throw new Error('down');
        return n % 10 === 4 ? undefined : n;
      }`,
    );
    await grid.startAgent();
    const job = await client.submit(map(tasks.ask, upTo(30)).with({ network: true, retries: 1 }));
    expect(await job.result()).toMatchObject({ results: 24, skipped: 3, rejected: 3 });
    expect(asked.filter((n) => n === 13)).toHaveLength(2);
    expect((await job.logs()).map(({ text }) => text).join('')).toMatch(/Error: down\n.*tasks\.ts:2/);

    [mended, asked.length] = [true, 0];
    await job.retry();
    expect(await job.result()).toMatchObject({ results: 27, skipped: 3, rejected: 0 });
    expect(asked.toSorted((a, b) => a - b)).toEqual([3, 13, 23]);
    expect(await Array.fromAsync(job.results())).toEqual(upTo(30).filter((n) => n % 10 !== 4));
  });

  test('a run of bad records does not make a sound PC wait for one that is in use', async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(
      grid,
      'export function check(n) { if (n >= 970) throw new Error("bad"); return n; }',
    );
    const away = await ScriptedAgent.start(grid, 'away');
    const job = await client.submit(map(tasks.check, upTo(1000)));
    const lease = await away.next('lease');
    await away.report(lease, lease.first, recordsOf(lease).map(String));
    await away.connect({ capacity: { slots: 0, reason: 'in use' } });
    await grid.startAgent();
    expect(await job.result()).toMatchObject({ results: 970, rejected: 30 });
  });

  test('--exit-when-empty stays for a map whose input is still being prepared', async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(grid, double);
    const job = await client.submit(chain(map(tasks.double, upTo(100)), map(tasks.double)));
    await (
      await grid.startAgent({ args: ['--exit-when-empty'], until: false })
    ).ended;
    expect(await job.status()).toMatchObject({ state: 'done', done: 200 });
  });

  test('a job fails past --max-rejects, and at once where no agent can load its task', async () => {
    const grid = await startGrid();
    await Promise.all([grid.startAgent(), grid.startAgent()]);
    grid.write('throws.ts', 'export default (n) => { if (n > 1) throw new Error("nearly always") };');
    const many = await grid.run([
      'run',
      'throws.ts',
      '--range',
      '1..100000',
      '--output',
      'a.jsonl',
      '--max-rejects',
      '20',
    ]);
    expect([many.status, many.stderr]).toEqual([
      1,
      expect.stringMatching(/More than 20 records were rejected.*always/),
    ]);

    grid.write('broken.ts', 'throw new Error("no licence file");\nexport default (n) => n;');
    const broken = await grid.run(['run', 'broken.ts', '--range', '1..100', '--output', 'b.jsonl']);
    expect([broken.status, broken.stderr]).toEqual([1, expect.stringMatching(/could not start.*no licence file/s)]);
    expect((await grid.api.call('listJobs', {}))[0]).toMatchObject({ state: 'failed', rejected: 0 });
  });

  test('what a task prints goes to its log, up to the limit, and never into its results', async () => {
    const grid = await startGrid();
    await grid.startAgent();
    const { client, tasks } = await connect(
      grid,
      'export function talk(n) { console.log("record", n, "\\0"); return n; }',
    );
    const job = await client.submit(map(tasks.talk, upTo(3)));
    expect(await Array.fromAsync(job.results())).toEqual([0, 1, 2]);
    expect((await job.logs()).map(({ text }) => text).join('')).toBe('record 0 \0\nrecord 1 \0\nrecord 2 \0\n');

    const loud = await ScriptedAgent.start(grid, 'loud', ['loud']);
    const flooded = await client.submit(tasks.talk(1).with({ pool: 'loud' }));
    const lease = await loud.next('lease');
    loud.send(...upTo(200).map(() => ({ type: 'log', lease: lease.lease, text: 'x'.repeat(16_000) }) as const));
    await loud.report(lease, 0, ['1']);
    const log = (await flooded.logs()).map(({ text }) => text).join('');
    expect(log.length).toBeLessThan(1.1 * 2 ** 20);
    expect(log).toMatch(/log is full/);
  });
});
