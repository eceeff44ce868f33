// Workbooks and several inputs, through the command, the SDK and the coordinator's own reading.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readFile } from '@idlegrid/records';
import { Grid, loadTasks, localFile, map, serverFile } from '@idlegrid/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { valuesOf } from '../../support/records.ts';
import { sheetOf, workbookOf } from '../../support/workbooks.ts';

const words = (text: string) => text.split(' ');

test('workbooks and other files go in together, a workbook comes out, and results that it cannot hold are not lost', async () => {
  const grid = await startGrid({ serveArgs: ['--open-folder', '.'] });
  await grid.startAgent();
  const run = (text: string) => grid.run(words(text));
  const rowsOf = async (name: string) => valuesOf(await readFile(join(grid.dir, name)));
  const task = grid.write(
    'check.ts',
    `export default (row) => { if (!row.name) throw new Error('no name'); return row; };`,
  );
  grid.write('in-a.csv', 'id,name\n007,=Ann\n');
  const book = grid.write(
    'in-b.xlsx',
    await workbookOf({
      sheets: {
        Q3: sheetOf([['x']]),
        Q4: sheetOf([
          ['Name', 'id'],
          ['Bob', 2],
          [undefined, 3],
        ]),
      },
    }),
  );
  const people = [
    { id: '007', name: '=Ann' },
    { id: 2, name: 'Bob' },
  ];

  expect((await run('run check.ts --input in-b.xlsx --output -')).stderr).toContain(
    'Pass --sheet with one of "Q3", "Q4"',
  );
  const globbed = await run('run check.ts --input in-* --sheet Q4 --output out.xlsx');
  expect([globbed.status, globbed.stderr]).toEqual([3, expect.stringContaining('at line 3 of in-b.xlsx')]);
  expect(await rowsOf('out.xlsx')).toEqual(people);
  expect(JSON.parse(grid.read('out.xlsx.rejects.jsonl'))).toEqual({
    file: 'in-b.xlsx',
    line: 3,
    error: 'no name',
    record: { id: 3, name: '' },
  });

  // As a shell expands the glob, with the module after it.
  expect((await run('run --input in-a.csv in-b.xlsx check.ts --sheet Q4 --output -')).stdout).toBe(
    'id,name\n007,=Ann\n2,Bob\n',
  );
  expect((await run('run check.ts --input in-* --output in-new.csv')).stderr).toContain('would lie among the inputs');
  expect((await run('run check.ts -i in-a.csv -i out.xlsx --output out.xlsx')).stderr).toContain(
    'would replace the input',
  );
  grid.write('in-c.csv', 'id,name\n1,Cy\n007,Di\n');
  expect((await run('run check.ts --input in-*.csv --output each/{id}.txt')).stderr).toContain(
    'the record at line 2 of in-a.csv and the record at line 3 of in-c.csv',
  );

  const client = await Grid.connect(grid.link);
  onTestFinished(() => client.close());
  const { default: check } = await loadTasks(task);
  const job = await client.submit(
    map(check, localFile([join(grid.dir, 'in-a.csv'), join(grid.dir, 'in-?.xlsx')], { sheet: 'Q4' })),
  );
  expect(await Array.fromAsync(job.results())).toEqual(people);
  expect(await Array.fromAsync(job.rejections())).toMatchObject([{ file: book, line: 3 }]);
  const fed = await client.submit(map(check, serverFile(book, { sheet: 'Q4' })));
  expect(await Array.fromAsync(fed.rejections())).toMatchObject([{ line: 3, record: { Name: '', id: 3 } }]);
  grid.write('download.xlsx', await grid.api.call('download', { id: job.id, format: 'xlsx' }));
  expect(await rowsOf('download.xlsx')).toEqual(people);

  const long = `name\n${'x'.repeat(40_000)}\n`;
  grid.write('long.csv', long);
  const refused = await run('run check.ts --input long.csv --output out.xlsx');
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('a cell holds 32,767')]);
  expect((await run(/idlegrid (results .*)/.exec(refused.stderr)![1]!)).status).toBe(0);
  expect(grid.read('out.csv')).toBe(long);
  const local = await run('run check.ts --local --slots 1 --input long.csv --output out.xlsx');
  expect([local.status, grid.read(/kept in (\S+\.csv)/.exec(local.stderr)![1]!)]).toEqual([1, long]);
  expect(await rowsOf('out.xlsx')).toEqual(people);
  expect(readdirSync(grid.dir).filter((name) => name.endsWith('.tmp'))).toEqual([]);
});
