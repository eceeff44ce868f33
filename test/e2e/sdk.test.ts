// What the client library does by itself. workflows.test.ts has what the coordinator makes of its jobs.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Endpoint } from '@idlegrid/endpoint';
import { Unreachable } from '@idlegrid/protocol';
import { readValues } from '@idlegrid/records';
import { chain, Grid, group, map } from '@idlegrid/sdk';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startGrid } from '../support/grid.ts';
import { testNeeding } from '../support/needs.ts';
import { tempDir } from '../support/temp-dir.ts';

const source = `export const half = ({ n }) => { if (n % 2) throw new RangeError('odd'); return n / 2; };`;

async function startClient() {
  const grid = await startGrid();
  const client = await Grid.connect(grid.link);
  onTestFinished(() => client.close());
  return { grid, client, half: (await client.load(grid.write('tasks.js', source))).half };
}

testNeeding(['bwrap'], 'more files and requests than may be open at once all get their turn', async () => {
  const { grid, client, half } = await startClient();
  await grid.startAgent();
  const numbers = Array.from({ length: 40 }, (_, n) => n);
  const jobs = await Promise.all(
    numbers.map((n) => client.submit(map(half, grid.write(`${n}.csv`, `n\n${2 * n}\n1\n`)))),
  );
  expect(await Promise.all(jobs.map((job) => Array.fromAsync(job.results())))).toEqual(numbers.map((n) => [n]));
  expect(await Array.fromAsync(jobs[0].rejections())).toMatchObject([
    { line: 3, record: { n: '1' }, error: { name: 'RangeError', message: 'odd' } },
  ]);
});

test('a held key reads no input, a source that throws fails its job, and close finishes an upload', async () => {
  const { grid, client, half } = await startClient();
  const first = await client.submit(map(half, [{ n: 2 }]).with({ key: 'once' }));
  let reads = 0;
  async function* failing() {
    reads++;
    yield { n: 2 };
    throw new Error('the feed dropped: password=hunter2');
  }
  const second = await client.submit(map(half, failing()).with({ key: 'once' }));
  await second.uploaded;
  expect([second.id, reads]).toEqual([first.id, 0]);
  const broken = await client.submit(map(half, failing()));
  await expect(broken.result()).rejects.toThrow(/the feed dropped/);
  const { error } = await grid.job(broken.id);
  expect(error.message).toMatch(/submitter's program stopped or failed/);
  expect(JSON.stringify(error)).not.toContain('hunter2');

  const { id } = await client.submit(
    map(
      half,
      Array.from({ length: 200_000 }, (_, n) => ({ n })),
    ),
  );
  await client.close();
  expect(await grid.job(id)).toMatchObject({ total: 200_000, totalIsFinal: true });
  await expect(first.result()).rejects.toThrow(/has been closed/);
});

test('a request gives up on a coordinator that stays away for longer than its patience', async () => {
  const grid = await startGrid();
  const outages = [];
  const client = await Grid.connect(grid.link, { patience: '1s', onOutage: (problem) => outages.push(problem) });
  await grid.coordinator.kill();
  await expect(client.submit(group())).rejects.toThrow(/Cannot reach the coordinator/);
  await grid.serve();
  expect(await (await client.submit(group())).result()).toEqual([]);
  expect(outages).toEqual([expect.stringContaining('Cannot reach'), undefined]);
  await client.close();
});

test('a local grid on a lasting folder is for one application at a time, and keeps its jobs', async () => {
  const dataDir = tempDir();
  writeFileSync(join(dataDir, 'tasks.js'), source);
  const first = await Grid.local({ dataDir });
  const { half } = await first.load(join(dataDir, 'tasks.js'));
  const job = await first.submit(half({ n: 8 }).with({ delay: '1h' }));
  await expect(Grid.local({ dataDir })).rejects.toThrow(/already|another/i);
  await first.close();

  await using second = await Grid.local({ dataDir });
  expect(await second.job(job.id).status()).toMatchObject({ name: 'half', endedAt: null });
  expect(await (await second.submit(half({ n: 6 }))).result()).toBe(3);
});

test('hundreds of waiting uploads keep themselves alive over a few connections', async () => {
  const { client, half } = await startClient();
  const calls = vi.spyOn(Endpoint.prototype, 'call');
  onTestFinished(() => calls.mockRestore());
  const sockets = new Set();
  const count = ({ request }: any) => void sockets.add(request.socket);
  subscribe('http.client.response.finish', count);
  onTestFinished(() => void unsubscribe('http.client.response.finish', count));

  const later = Promise.withResolvers();
  const waiting = () => map(half, { from: 'reader', open: () => later.promise.then(() => readValues([])) });
  const job = await client.submit(group(Array.from({ length: 200 }, waiting)));
  await expect.poll(() => calls.mock.calls.filter(([name]) => name === 'reportInput').length).toBeGreaterThan(200);
  later.resolve(undefined);
  await job.finished();
  expect(sockets.size).toBeLessThan(100);
});

test('an order keeps its id when it is resent, and the next order has another', async () => {
  const { client, half } = await startClient();
  const job = await client.submit(half({ n: 2 }));
  const calls = vi.spyOn(Endpoint.prototype, 'call').mockRejectedValueOnce(new Unreachable('The reply was lost.'));
  onTestFinished(() => calls.mockRestore());
  await job.cancel();
  await job.delete();
  const [first, resent, next] = calls.mock.calls.map(([, input]) => input.order);
  expect([resent, next]).toEqual([first, expect.stringMatching(/^[\da-f]{16}$/)]);
  expect(next).not.toBe(first);
});

testNeeding(
  ['bwrap'],
  "a job's kind says whether it gives a map's results, whatever its result looks like",
  async () => {
    const { grid, client, half } = await startClient();
    await grid.startAgent();
    const nested = await client.submit(chain(chain(map(half, [{ n: 2 }, { n: 4 }]))));
    expect(await Array.fromAsync(nested.results())).toEqual([1, 2]);
    expect((await grid.run(['results', nested.id])).stdout).toBe('1\n2\n');

    const { same } = await client.load(grid.write('same.js', 'export const same = (value) => value;'));
    const lookalike = await client.submit(chain(same(await nested.result())));
    await expect(Array.fromAsync(lookalike.results())).rejects.toThrow(/is a chain, which has one result/);
    expect(JSON.parse((await grid.run(['results', lookalike.id])).stdout)).toEqual(await nested.result());
    expect(await grid.run(['results', lookalike.id, '-o', 'one.csv'])).toMatchObject({ status: 2 });
  },
);
