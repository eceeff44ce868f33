import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { chain, Grid, group, map, program, serverFile } from '@idlegrid/sdk';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startCoordinator } from '../../coordinator/index.ts';
import { connect, upTo } from '../support/client.ts';
import { startGrid } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { tempDir } from '../support/temp-dir.ts';

const cat = program('cat');

/** A coordinator whose file readers hang, as on a share that has gone away. */
async function serveWithHangingReaders(dir: string) {
  writeFileSync(join(dir, 'in.txt'), 'a\n');
  const coordinator = await startCoordinator({
    dataDir: join(dir, 'grid'),
    listen: { host: '127.0.0.1', port: 0 },
    openFolders: [{ team: null, place: dir }],
    childCommand: [process.execPath, '-e', 'setTimeout(() => {}, 150_000)'],
    quiet: true,
  });
  const client = await Grid.connect(coordinator.adminLink);
  const close = () => client.close().then(() => coordinator.close());
  onTestFinished(close);
  return { client, close };
}

test('a reader that hangs holds up no other map, ends with its job, and fails nothing at a restart', async () => {
  const dir = tempDir();
  const { client, close } = await serveWithHangingReaders(dir);
  const read = () => map(cat, serverFile('in.txt'));
  const quick = () => chain(map(cat, []), map(cat));
  const first = await client.submit(read());
  await (await client.submit(group(upTo(8).map(quick)))).finished();

  const others = await client.submit(group(read(), read(), read()));
  const behind = await client.submit(quick());
  await others.cancel();
  await behind.finished();

  await close();
  const again = await serveWithHangingReaders(dir);
  expect(await again.client.job(first.id).status()).toMatchObject({ reason: 'The coordinator is reading its input.' });
});

test("a map never takes another map's summary for a record", async () => {
  const { client } = await serveWithHangingReaders(tempDir());
  const empty = map(cat, []);
  const job = await client.submit(chain(group(group(empty, empty), empty), map(cat)));
  await expect(job.finished()).rejects.toThrow('A map can follow a group of maps alone.');
});

describeNeeding(['bwrap'], 'rejections', () => {
  const source = `
    export const same = (n) => n;
    export function oddOnly(n) {
      if (n % 2 === 0) throw new Error('even');
      return n;
    }`;

  test("are told where a chain's earlier map made them, and never half saved", async () => {
    const grid = await startGrid();
    const { client, tasks } = await connect(grid, source);
    const agent = await grid.startAgent();
    const chained = await client.submit(chain(map(tasks.oddOnly, upTo(4)).with({ maxRejects: 2 }), map(tasks.same)));
    const { status, stdout, stderr } = await grid.run(['results', chained.id, '--output-format', 'jsonl']);
    expect([status, stdout]).toEqual([3, '1\n3\n']);
    expect(stderr).toContain("2 records of this workflow's maps went no further");

    const job = await client.submit(map(tasks.oddOnly, upTo(4)));
    await job.finished();
    await agent.kill();
    const other = new Endpoint(parseLink(grid.link));
    onTestFinished(() => other.close());
    const call = other.call.bind(other);
    const spy = vi.spyOn(Endpoint.prototype, 'call').mockImplementation(async (name, input) => {
      if (name === 'getRejections') await call('controlJob', { id: job.id, body: { action: 'retry' } });
      return call(name, input);
    });
    onTestFinished(() => spy.mockRestore());
    await expect(job.save(join(grid.dir, 'out.jsonl'))).rejects.toThrow('was retried while it was saved');
  });
});
