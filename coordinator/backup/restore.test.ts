import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import {
  blockOf,
  commit,
  describeWithPostgres,
  jobOf,
  newPlace,
  onEachDatabase,
  openStore,
} from '../../test/support/stores.ts';
import { tempDir } from '../../test/support/temp-dir.ts';
import { claimFolder } from '../store/data-folder.ts';
import { listTables } from '../store/catalog.ts';
import { migrations, readFormat } from '../store/migrations.ts';
import type { Store } from '../store/store.ts';
import { insertRows, readTable, type Row } from '../store/whole-tables.ts';
import { writeBackup } from './file.ts';
import { restoreBackup } from './restore.ts';

function fileOf(content: Buffer | string) {
  const file = join(tempDir(), 'grid.backup');
  writeFileSync(file, content);
  return file;
}

async function backUp(store: Store) {
  const snapshot = await store.snapshot();
  return fileOf(await buffer(writeBackup(snapshot.db, 0)).finally(() => snapshot.close()));
}

async function smallBackup() {
  const store = await openStore(await newPlace());
  await commit(store, (changes) => [
    changes.jobs.add(jobOf(1)),
    changes.blocks.set('', blockOf(1, 0, 1, randomBytes(5000))),
  ]);
  return backUp(store);
}

function addMigration(...statements: string[]) {
  const format = migrations.length;
  migrations.push(() => statements);
  onTestFinished(() => void migrations.splice(format));
}

/** Asks the database itself for its tables, where a backup asks the migrations. */
async function contentsOf({ db }: Store) {
  const contents: Record<string, unknown[]> = {};
  for (const { name, isView } of await db.introspection.getTables()) {
    if (isView || name === 'leadership') continue;
    const { rows } = await sql`select * from ${sql.id(name)}`.execute(db);
    contents[name] = rows.map((row) => JSON.stringify(row)).sort();
  }
  return contents;
}

describeWithPostgres('between the databases', (server) => {
  test('every row of every table arrives, one added by a later migration too', async () => {
    addMigration('create table later (id integer primary key, note text)');
    const source = await openStore(await newPlace());
    // These satisfy every table's checks.
    const fixed: Row = {
      state: 'failed',
      total: 3,
      results: 1,
      skipped: 1,
      rejected: 1,
      parent: null,
      first: 7,
      next: 7,
    };
    for (const { name, columns } of await listTables(migrations.length)) {
      const rows = Array.from({ length: name === 'logs' ? 2500 : 3 }, (_, number) => {
        const samples = {
          INTEGER: (name === 'later' ? 0 : 2 ** 52) + number,
          TEXT: `é😀\n\u2028"\\ ${number}`,
          BLOB: randomBytes(number * 99),
        };
        return Object.fromEntries(
          columns.map((each) => [each.name, each.name in fixed ? fixed[each.name]! : samples[each.type]]),
        );
      });
      await source.write((db) => insertRows(db, name, rows));
    }
    const expected = await contentsOf(source);
    expect(Object.keys(expected).filter((table) => expected[table]!.length === 0)).toEqual([]);

    let store = source;
    for (const place of [await newPlace(server()), await newPlace()]) {
      await restoreBackup({ file: await backUp(store), ...place });
      store = await openStore(place);
      expect(await contentsOf(store)).toEqual(expected);
    }
  });
});

onEachDatabase((freshPlace) => {
  test('a table is read about a megabyte at a time', async () => {
    const store = await openStore(await freshPlace());
    const sizes = [10, 10, 3_000_000, 600_000, 600_000, 10];
    await commit(store, ({ blocks }) =>
      sizes.forEach((size, first) => blocks.set(`${first}`, blockOf(1, first, 1, Buffer.alloc(size)))),
    );
    const table = (await listTables(migrations.length)).find(({ name }) => name === 'blocks')!;
    const pages = await Array.fromAsync(readTable(store.db, table), (rows) => rows.map(({ first }) => first));
    expect(pages).toEqual([[0, 1, 2], [3, 4], [5]]);
  });

  test('an older format goes through the migrations, and a newer one is refused', async () => {
    const older = await smallBackup();
    addMigration('alter table policies add column note text', `update jobs set name = name || ', migrated'`);
    const place = await freshPlace();
    await restoreBackup({ file: older, ...place });
    const store = await openStore(place);
    expect(await readFormat(store.db)).toBe(migrations.length);
    expect(await store.db.selectFrom('jobs').select('name').execute()).toEqual([{ name: 'job 1, migrated' }]);

    const newer = await backUp(store);
    migrations.pop();
    await expect(restoreBackup({ file: newer, ...place })).rejects.toThrow(/has format \d+.*Upgrade/);
  });

  test('a restore that fails halfway leaves nothing, and none replaces a grid', async () => {
    const file = await smallBackup();
    const place = await freshPlace();
    const spoilt = gzipSync(`${gunzipSync(readFileSync(file)).toString()}{"table":"unknown","rows":[]}\n`);
    await expect(restoreBackup({ file: fileOf(spoilt), ...place })).rejects.toThrow(/damaged/);
    expect(readdirSync(place.dataDir)).toEqual(['serve.lock']);

    const release = await claimFolder(place.dataDir);
    await expect(restoreBackup({ file, ...place })).rejects.toThrow(/already serving/);
    release();
    await restoreBackup({ file, ...place });
    await expect(restoreBackup({ file, ...place })).rejects.toThrow(/already.* a grid.*replaces none/);
    await expect(restoreBackup({ file, dataDir: place.dataDir })).rejects.toThrow(/already holds a grid/);
  });
});

test('a file that is cut, damaged or no backup is refused before anything is made', async () => {
  const whole = readFileSync(await smallBackup());
  const dataDir = join(tempDir(), 'new');
  const restore = (content: Buffer | string) => restoreBackup({ file: fileOf(content), dataDir });
  for (const at of [12, 300, whole.length >> 1, whole.length - 6, whole.length - 1]) {
    await expect(restore(whole.subarray(0, at))).rejects.toThrow(/cut short or damaged/);
    await expect(restore(Buffer.from(whole.with(at, whole[at]! ^ 4)))).rejects.toThrow(/cut short or damaged/);
  }
  for (const other of [
    '',
    'name,address\n',
    gzipSync(''),
    gzipSync('name,address\n'),
    gzipSync(Buffer.alloc(2 ** 24)),
  ]) {
    await expect(restore(other)).rejects.toThrow(/is not a backup/);
  }
  expect(() => readdirSync(dataDir)).toThrow(/ENOENT/);
});
