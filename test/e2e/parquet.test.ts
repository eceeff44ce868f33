// Parquet, JSON arrays and keys, through the command, the SDK and the coordinator's own reading and writing.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readQuery } from '@idlegrid/records';
import { Grid, loadTasks, map, serverFile } from '@idlegrid/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { startGrid } from '../support/grid.ts';
import { valuesOf } from '../support/records.ts';

test('Parquet and JSON arrays go in and come out, and a key updates a table', async () => {
  const grid = await startGrid({ serveArgs: ['--open-folder', '.'] });
  await grid.startAgent();
  const run = (text: string) => grid.run(text.split(' '));
  const at = (name: string) => join(grid.dir, name);
  const contentOf = async (name: string) => [
    await duckdb(`DESCRIBE FROM '${at(name)}'`),
    await duckdb(`SELECT COLUMNS(*)::text FROM '${at(name)}'`),
  ];
  const task = grid.write('same.ts', 'export default (row) => row;');
  await duckdb(
    `COPY (SELECT 9007199254740993 + n AS id, 12.50 AS price, '-0'::double AS zero, 1e19 AS large,
     [TIMESTAMP_NS '2024-01-01 00:00:00.000000001'] AS times FROM range(2) t(n)) TO '${at('in.parquet')}'`,
  );

  expect((await run('run same.ts --input in.parquet --output out.parquet')).status).toBe(0);
  expect(await contentOf('out.parquet')).toEqual(await contentOf('in.parquet'));

  const client = await Grid.connect(grid.link);
  onTestFinished(() => client.close());
  const job = await client.submit(map((await loadTasks(task)).default, serverFile(at('in.parquet'))));
  await job.finished();
  writeFileSync(at('got.parquet'), await client.request('download', { id: job.id, format: 'parquet' }));
  expect(await contentOf('got.parquet')).toEqual(await contentOf('in.parquet'));
  expect(JSON.parse(String(await client.request('download', { id: job.id, format: 'json' })))).toHaveLength(2);
  await expect(job.save(at('out.csv'), { key: 'id' })).rejects.toThrow(/key is for a table/);

  grid.write('in.json', '[\n  {"id": 9007199254740993, "price": 1.50},\n  {"id": NaN},\n  {"id": 1}\n]');
  expect((await run('run same.ts --input in.json --output out.json')).stderr).toContain('Element 2 is not JSON');
  expect(grid.read('out.json')).toBe('[\n{"id":9007199254740993,"price":1.50},\n{"id":1}\n]\n');

  const url = `sqlite:${at('data.db')}`;
  await job.save(url, { table: 't', key: 'id' });
  expect((await run(`run same.ts --input in.json --output sqlite:data.db --table t --key id`)).status).toBe(3);
  expect(await valuesOf(await readQuery(url, 'SELECT id, price FROM t ORDER BY id'))).toEqual([
    { id: 1, price: null },
    { id: 9007199254740993n, price: '1.5' },
    { id: 9007199254740994n, price: '12.50' },
  ]);
  expect((await run(`run same.ts --input in.json --output sqlite:data.db --table t --key id,day`)).stderr).toContain(
    'no column "day"',
  );
  const unwritten = await run(`run same.ts --input in.json --output sqlite:data.db --table new --key day`);
  const command = /"idlegrid (results \w+)"/.exec(unwritten.stderr)?.[1];
  await run(`${command} --output sqlite:data.db --table new --key id`);
  expect(await valuesOf(await readQuery(url, 'SELECT count(*) AS n FROM new'))).toEqual([{ n: 2 }]);
  expect((await run('run same.ts --input in.json --output out.csv --key id')).stderr).toContain(
    '--key is for a --table',
  );
});
