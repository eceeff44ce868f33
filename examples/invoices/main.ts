import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Grid, iterator } from 'idlegrid';

// A thousand invoices, with gaps between their ids and one mistake.
using folder = mkdtempDisposableSync(join(tmpdir(), 'invoices-'));
const file = join(folder.path, 'invoices.db');
const database = new DatabaseSync(file);
database.exec(`
  create table invoices (id integer primary key, net, tax, gross);
  with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 1000)
  insert into invoices select 7 * n, 100 * n, 20 * n, 120 * n from numbers;
  update invoices set tax = 0 where id = 4242;
`);
database.close();

await using grid = await Grid.local();
const tasks = await grid.load<typeof import('./tasks.ts')>(new URL('tasks.ts', import.meta.url));

const job = await grid.submit(iterator(tasks.nextPage, { lastId: 0, pages: 0 }).with({ files: [file] }));
const { pages, lastId } = await job.result();
for (const { text } of await job.logs()) console.log(text.trim());
console.log(`Audited ${pages} pages, up to invoice ${lastId}.`);
