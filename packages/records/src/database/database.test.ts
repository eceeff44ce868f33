import { join } from 'node:path';
import { inspect } from 'node:util';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Mariadb, mariadbPrograms, startMariadb } from '../../../../test/support/mariadb.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { type Postgres, postgresPrograms, startPostgres } from '../../../../test/support/postgres.ts';
import { outcomesOf, recordLinesOf, valuesOf } from '../../../../test/support/records.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { checkTable, readFile, readQuery, writeResults, writeTable } from '../index.ts';

interface Server {
  freshDatabase(): Promise<string>;
  sql(url: string, text: string): Promise<Record<string, unknown>[]>;
}

interface Dialect {
  /** Each column's type, a literal for it, and what a task must get. */
  samples: [type: string, literal: string, value: unknown][];
  /** A query of the numbers from 1, in a column `n`. */
  series: (count: number) => string;
  /** Puts the id of each updated row of `t` into `touched`. */
  logUpdates: string[];
}

const json = { format: 'json' } as const;
const select = async (url: string, sql: string) => valuesOf(await readQuery(url, sql));
const write = (url: string, table: string, results: unknown[]) => writeTable(url, table, json, outcomesOf(results));
const merge = (url: string, table: string, key: string | string[], results: unknown[]) =>
  writeTable(url, table, json, [Buffer.concat(outcomesOf(results))], { key });

function contract(server: () => Server, { samples, series, logUpdates }: Dialect) {
  async function prepare(...statements: string[]) {
    const url = await server().freshDatabase();
    for (const statement of statements) await server().sql(url, statement);
    return url;
  }

  test('every type, and NULL, survives a round trip', async () => {
    const columns = samples.map(([type], index) => `c${index} ${type}`).join();
    const url = await prepare(
      `CREATE TABLE source (id int, ${columns})`,
      `CREATE TABLE copy (id int, ${columns})`,
      `INSERT INTO source VALUES (1, ${samples.map(([, literal]) => literal).join()})`,
      `INSERT INTO source VALUES (2, ${samples.map(() => 'NULL').join()})`,
    );
    const rows = await select(url, 'SELECT * FROM source ORDER BY id;');
    expect(rows.map((row) => Object.values(row!))).toEqual([
      [1, ...samples.map(([, , value]) => value)],
      [2, ...samples.map(() => null)],
    ]);
    expect(await write(url, 'copy', rows)).toEqual({ results: 2, skipped: 0, rejected: 0 });
    expect(await select(url, 'SELECT * FROM copy ORDER BY id')).toEqual(rows);
    const stored = (table: string) => server().sql(url, `SELECT * FROM ${table} ORDER BY id`);
    expect(await stored('copy')).toEqual(await stored('source'));

    // With a key: as new rows, over other values, and beside a result that lacks every field.
    const [full, empty] = rows as object[];
    await server().sql(url, 'DELETE FROM copy');
    await merge(url, 'copy', 'id', [
      { ...full, id: 2 },
      { ...empty, id: 1 },
    ]);
    await merge(url, 'copy', 'id', rows);
    expect(await stored('copy')).toEqual(await stored('source'));
    await merge(url, 'copy', 'id', [{ id: 1 }, { ...full, id: 2 }]);
    expect(await select(url, 'SELECT * FROM copy ORDER BY id')).toEqual([full, { ...full, id: 2 }]);
  });

  test('many rows come in order, and go back in', async () => {
    const url = await prepare();
    const lines = await recordLinesOf(await readQuery(url, series(40_000)));
    expect(lines).toEqual(Array.from({ length: 40_000 }, (_, index) => [index + 1, [index + 1]]));
    await writeTable(url, 'many', json, [Buffer.concat(outcomesOf(lines.map(([line]) => line % 2)))]);
    expect(await select(url, 'SELECT count(*) AS n FROM many WHERE result = 1')).toEqual([{ n: 20_000 }]);
  });

  test('rows are streamed: the start of a billion comes, and the rest can be left', async () => {
    const records = await readQuery(await prepare(), series(1e9));
    const blocks = records.blocks[Symbol.asyncIterator]();
    expect((await blocks.next()).value.lines.toString()).toMatch(/^\[1,\[1\]\]\n/);
    records.close();
    await expect(async () => {
      while (!(await blocks.next()).done);
    }).rejects.toThrow();
  });

  test('a query with no rows still has columns', async () => {
    const records = await readQuery(await prepare('CREATE TABLE t (a int)'), 'SELECT a FROM t');
    expect(records.layout).toMatchObject({ format: 'table', columns: ['a'] });
    expect(await valuesOf(records)).toEqual([]);
  });

  test('a bad query is explained, and a query cannot write', async () => {
    const url = await prepare('CREATE TABLE t (a int)', 'INSERT INTO t VALUES (1)');
    await expect(select(url, 'SELECT * FROM nowhere')).rejects.toThrow(/The query on .* failed: .*nowhere/);
    await expect(select(url, 'SELECT a, a FROM t')).rejects.toThrow(/duplicate column.*AS/);
    for (const sql of [
      'DELETE FROM t',
      'DELETE FROM t RETURNING a',
      'DROP TABLE t',
      'SELECT 1; COMMIT; DELETE FROM t',
    ]) {
      await expect(select(url, sql)).rejects.toThrow(/SELECT/);
    }
    expect(await select(url, 'SELECT a FROM t')).toEqual([{ a: 1 }]);
  });

  test('a missing table is made to fit every result, whatever the names', async () => {
    const url = await prepare();
    const odd = 'a"b`c; ?$1 --';
    await write(url, odd, [{ id: 1, ratio: 1, mixed: 1, [odd]: "'); --\\" }, undefined]);
    await write(url, odd, [{ id: 2, [odd]: '' }]);
    await write(url, 'made', [
      { id: 1, ratio: 1, mixed: 1, bytes: '\\x00ff' },
      { id: 2n ** 62n + 1n, ratio: 0.1, mixed: '007', late: { a: [1] }, huge: 10n ** 30n },
    ]);
    expect(await select(url, 'SELECT * FROM made ORDER BY id')).toEqual([
      { id: 1, ratio: 1, mixed: '1', bytes: '\\x00ff', late: null, huge: null },
      { id: 2n ** 62n + 1n, ratio: 0.1, mixed: '007', bytes: null, late: '{"a":[1]}', huge: String(10n ** 30n) },
    ]);
    const quoted = url.startsWith('mysql') ? '`a"b``c; ?$1 --`' : '"a""b`c; ?$1 --"';
    expect(await select(url, `SELECT ${quoted} AS odd FROM ${quoted} ORDER BY id`)).toEqual([
      { odd: "'); --\\" },
      { odd: '' },
    ]);
  });

  test('a blank cell is NULL in a column of numbers, dates or booleans, and is no key there', async () => {
    const url = await prepare('CREATE TABLE t (id int, n decimal(5,1), d date, b boolean, s varchar(5))');
    const blank = { id: 1, n: '', d: '', b: '', s: '' };
    await write(url, 't', [blank]);
    await merge(url, 't', 'id', [blank, { ...blank, id: 2 }]);
    await expect(merge(url, 't', 'id', [blank, { ...blank, id: '' }])).rejects.toThrow(
      /Result 2, .* has no value for the key "id"/,
    );
    expect(await select(url, 'SELECT * FROM t ORDER BY id')).toEqual(
      [1, 2].map((id) => ({ id, n: null, d: null, b: null, s: '' })),
    );

    const rows = [
      { id: '', n: '', s: '', none: '' },
      { id: 'a', n: 1.5, s: 'x', none: '' },
    ];
    for (let times = 0; times < 2; times++) {
      await merge(url, 'made', 'id', rows);
      expect(await select(url, 'SELECT * FROM made ORDER BY id')).toEqual([{ ...rows[0], n: null }, rows[1]]);
    }
  });

  test('numbers keep their digits, and half of a character is refused', async () => {
    const url = await prepare('CREATE TABLE t (whole bigint, amount text)');
    const writeLine = (table: string, line: string) => writeTable(url, table, json, [Buffer.from(`${line}\n`)]);
    await writeLine('t', '{"whole":5.0,"amount":99999999999999.99}');
    expect(await select(url, 'SELECT * FROM t')).toEqual([{ whole: 5, amount: '99999999999999.99' }]);
    await writeLine('made', '{"price":1.50,"amount":99999999999999.99,"list":[1.10,1e400]}');
    expect(await select(url, 'SELECT * FROM made')).toEqual([
      { price: 1.5, amount: '99999999999999.99', list: '[1.10,1e400]' },
    ]);
    await write(url, 'marked', [{ list: [5n, 1e16] }]);
    expect(await select(url, 'SELECT * FROM marked')).toEqual([{ list: '[5,10000000000000000]' }]);
    await expect(writeLine('t', '{"amount":"\\ud83d"}')).rejects.toThrow(/half of a character.*"amount"/);
  });

  test('fields find their columns in any case, and a missing field takes the default', async () => {
    const url = await prepare("CREATE TABLE t (id int, note varchar(9) DEFAULT 'none')");
    await write(url, 't', [{ ID: 1 }, { ID: 2, Note: null }, { ID: 3, Note: 7 }]);
    expect(await select(url, 'SELECT note FROM t ORDER BY id')).toEqual([
      { note: 'none' },
      { note: null },
      { note: '7' },
    ]);
  });

  test('nothing is written when the last result fails', async () => {
    const url = await prepare('CREATE TABLE t (id int PRIMARY KEY)', 'INSERT INTO t VALUES (0)');
    await expect(write(url, 't', [{ id: 1 }, { id: 2 }, { id: 1 }])).rejects.toThrow(/Nothing was written/);
    await expect(write(url, 't', [{ id: 1 }, { id: 2, extra: 1 }])).rejects.toThrow(/no column .*"extra"/);
    async function* broken() {
      yield* outcomesOf([{ id: 1 }]);
      throw new Error('download failed');
    }
    await expect(writeTable(url, 't', json, broken())).rejects.toThrow('download failed');
    const abort = new AbortController();
    async function* aborted() {
      yield* outcomesOf([{ id: 1 }]);
      abort.abort(new Error('stopped'));
    }
    await expect(writeTable(url, 't', json, aborted(), { signal: abort.signal })).rejects.toThrow('stopped');
    expect(await select(url, 'SELECT id FROM t')).toEqual([{ id: 0 }]);
  });

  test.each(['PRIMARY KEY', ''])(
    'a key updates the fields that a result has, and adds the rest: id int %s',
    async (index) => {
      const url = await prepare(
        `CREATE TABLE t (id int ${index}, name varchar(9) NOT NULL, note varchar(9) DEFAULT 'none')`,
        "INSERT INTO t VALUES (1, 'ann', 'old'), (2, 'Bo', 'old'), (3, 'Cy', 'old')",
      );
      const results = [
        { ID: '1', name: 'Ann' },
        { ID: 2, note: null },
        { ID: 4, name: 'Di' },
        { ID: 5, name: 'Ed', note: 'new' },
      ];
      await checkTable(url, 't', { key: 'Id' });
      for (let run = 0; run < 2; run++) {
        expect(await merge(url, 't', 'Id', results)).toEqual({ results: 4, skipped: 0, rejected: 0 });
        expect((await select(url, 'SELECT * FROM t ORDER BY id')).map((row) => Object.values(row!))).toEqual([
          [1, 'Ann', 'old'],
          [2, 'Bo', null],
          [3, 'Cy', 'old'],
          [4, 'Di', 'none'],
          [5, 'Ed', 'new'],
        ]);
      }
    },
  );

  test('a row that would not change is not touched', async () => {
    const url = await prepare('CREATE TABLE t (id int, name text)', 'CREATE TABLE touched (id int)', ...logUpdates);
    await merge(url, 't', 'id', [
      { id: 1, name: 'a' },
      { id: 2, name: null },
      { id: 3, name: 'c' },
      { id: 4, name: 'd' },
    ]);
    await merge(url, 't', 'id', [{ id: 1, name: 'a' }, { id: 2, name: null }, { id: 3, name: 'c ' }, { id: 4 }]);
    expect(await select(url, 'SELECT id FROM touched')).toEqual([{ id: 3 }]);
  });

  test('a missing table is made with the key as its primary key, in which case and spaces count', async () => {
    const url = await prepare();
    const rows = ['a', 'A', 'a '].map((code, n) => ({ code, day: 1, n }));
    await checkTable(url, 't', { key: ['code', 'day'] });
    await merge(url, 't', ['code', 'day'], rows);
    const more = [
      { code: 'A', day: 1, n: 5 },
      { code: 'A', day: 2, n: 6 },
    ];
    await merge(url, 't', ['code', 'day'], more);
    expect(await select(url, 'SELECT * FROM t ORDER BY n')).toEqual([rows[0], rows[2], ...more]);
    await expect(write(url, 't', [rows[0]])).rejects.toThrow(/Nothing was written/);
  });

  test('a key that is missing or names no single row, and a clash in another index, write nothing', async () => {
    const url = await prepare(
      'CREATE TABLE t (id int, mail varchar(9) UNIQUE, note text)',
      "INSERT INTO t VALUES (1, 'a', 'x'), (2, 'b', 'y'), (2, 'c', 'z')",
    );
    const before = await select(url, 'SELECT * FROM t ORDER BY mail');
    const refusals: [object, RegExp][] = [
      [{ id: null }, /Result 3, .* has no value for the key "id"/],
      [{ note: 'n' }, /Result 3, .* has no value for the key "id"/],
      [{ id: '07' }, /Several results have the key "id" = "7"/],
      [{ id: 2, note: 'n' }, /Several rows or results have the key "id" = "2"/],
      [{ id: 8, mail: 'b' }, /mail.*Nothing was written/s],
    ];
    for (const [last, message] of refusals)
      await expect(merge(url, 't', 'id', [{ id: 1, note: 'new' }, { id: 7 }, last])).rejects.toThrow(message);
    expect(await select(url, 'SELECT * FROM t ORDER BY mail')).toEqual(before);
    await expect(checkTable(url, 't', { key: 'di' })).rejects.toThrow(/no column "di". Check --key/);
    await expect(checkTable(url, 't', { key: [] })).rejects.toThrow(/Name one/);
    await expect(merge(url, 'made', 'id', [{ id: 1 }, { id: 1 }])).rejects.toThrow(/Several results/);
    await expect(select(url, 'SELECT * FROM made')).rejects.toThrow(/made/);

    // A value that an update frees can go to a new row.
    await merge(url, 't', 'id', [
      { id: 9, mail: 'a' },
      { id: 1, mail: 'd' },
    ]);
    expect(await select(url, "SELECT id FROM t WHERE mail = 'a'")).toEqual([{ id: 9 }]);
  });

  // A scan of the table for each result would outlast the test.
  test('many results find their rows by a text key with no index', async () => {
    const url = await prepare('CREATE TABLE t (code text, n int)');
    const rows = (from: number) => Array.from({ length: 20_000 }, (_, n) => ({ code: `c${from + n}`, n: from }));
    await merge(url, 't', 'code', rows(0));
    await merge(url, 't', 'code', rows(5000));
    expect(await select(url, 'SELECT count(*) AS n FROM t GROUP BY t.n ORDER BY t.n')).toEqual([
      { n: 5000 },
      { n: 20_000 },
    ]);
  });
}

function serverContract(server: () => Postgres | Mariadb, { series }: Dialect) {
  test('no error holds the password', async () => {
    const url = await server().freshDatabase();
    const failures = [
      () => checkTable(url.replace(server().password, `${server().password}!`), 't'),
      () => checkTable(url.replace(server().password, `${server().password}/#`), 't'),
      () => checkTable(url.replace('localhost', 'local host:99999'), 't'),
      () => select(url, 'nonsense'),
      () => write(url, 'no.such', [1]),
    ];
    for (const failure of failures) {
      const error = await failure().catch((thrown) => thrown);
      expect(error.name).toBe('GridError');
      expect(inspect(error)).not.toContain(server().password);
    }
  });

  test("a query's columns keep their types in a Parquet file", async () => {
    const url = await server().freshDatabase();
    const [local, zoned] = url.startsWith('mysql')
      ? ['datetime(6)', 'timestamp(6) NULL']
      : ['timestamp', 'timestamptz'];
    await server().sql(url, `CREATE TABLE t (a smallint, b decimal(12,2), c date, d time(6), e ${local}, f ${zoned})`);
    const row = { a: -1, b: '12.50', c: '2024-02-29', d: '01:02:03.000004', e: '2024-03-31 02:30:00.000456' };
    await write(url, 't', [{ ...row, f: '2024-10-27 02:30:00+02' }]);
    const [records, path] = [await readQuery(url, 'SELECT * FROM t'), join(tempDir(), 'out.parquet')];
    await writeResults(path, records.layout, outcomesOf(await valuesOf(records)));
    const file = await readFile(path);
    expect(file.layout).toMatchObject({
      types: ['int16', 'decimal(12,2)', 'date', 'time(MICROS)', 'timestamp(MICROS)', 'timestamptz(MICROS)'],
    });
    expect(await valuesOf(file)).toEqual([{ ...row, f: '2024-10-27 00:30:00+00' }]);
  });

  test('a value that does not fit is refused, not cut', async () => {
    const url = await server().freshDatabase();
    await server().sql(url, 'CREATE TABLE t (code varchar(2))');
    await expect(write(url, 't', [{ code: 'abc' }])).rejects.toThrow(/too long/);
  });

  test('two writes with one key at once add each row once, also with no unique index', async () => {
    const url = await server().freshDatabase();
    await server().sql(url, 'CREATE TABLE t (id int)');
    const rows = Array.from({ length: 2000 }, (_, id) => ({ id }));
    await Promise.all([1, 2, 3].map(() => merge(url, 't', 'id', rows)));
    expect(await select(url, 'SELECT count(*) AS n FROM t')).toEqual([{ n: 2000 }]);
  });

  test('a server that dies fails the input, so a part never passes for the whole', async () => {
    const url = await server().freshDatabase();
    const blocks = (await readQuery(url, series(1e9))).blocks[Symbol.asyncIterator]();
    await blocks.next();
    await server().stop('crash');
    await expect(async () => {
      while (!(await blocks.next()).done);
    }).rejects.toThrow(/The query on .* failed/);
    await expect(checkTable(url, 't')).rejects.toThrow(/Cannot open/);
    await server().start();
    await checkTable(url, 't');
  });
}

const everywhere: Dialect['samples'] = [
  ['bigint', '9223372036854775807', 9223372036854775807n],
  ['bigint', '-9007199254740993', -9007199254740993n],
  ['bigint', '42', 42],
  ['double precision', '0.30000000000000004', 0.30000000000000004],
  ['double precision', '1e300', 1e300],
  ['text', "''", ''],
  ['text', "'NULL'", 'NULL'],
  ['text', `'Zoë 😀 ''"\n'`, `Zoë 😀 '"\n`],
  ['date', "'2024-02-29'", '2024-02-29'],
];

describe('SQLite', () => {
  const server: Server = {
    freshDatabase: async () => {
      const path = join(tempDir(), 'data.db');
      new Sqlite(path).close();
      return `sqlite:${path}`;
    },
    sql: async (url, text) => {
      const database = new Sqlite(url.slice('sqlite:'.length)).defaultSafeIntegers();
      const statement = database.prepare<[], Record<string, unknown>>(text);
      const rows = statement.reader ? statement.all() : (statement.run(), []);
      database.close();
      return rows;
    },
  };
  contract(() => server, {
    samples: [
      ...everywhere,
      ['blob', "x'00ff27'", '\\x00ff27'],
      ['', "x''", '\\x'],
      ['text', "'\\x00'", '\\x00'],
      ['', '7', 7],
    ],
    series: (count) =>
      `WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${count}) SELECT n FROM s`,
    logUpdates: ['CREATE TRIGGER log AFTER UPDATE ON t BEGIN INSERT INTO touched VALUES (NEW.id); END'],
  });

  test("a key is compared by its column's collation", async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (code text COLLATE NOCASE, n int)');
    await expect(merge(url, 't', 'code', [{ code: 'a' }, { code: 'A' }])).rejects.toThrow(/Several rows or results/);
    await merge(url, 't', 'code', [{ code: 'a', n: 1 }]);
    await merge(url, 't', 'code', [{ code: 'A', n: 2 }]);
    expect(await select(url, 'SELECT * FROM t')).toEqual([{ code: 'a', n: 2 }]);
  });

  test('a file that is not there, or that would not last, is refused', async () => {
    await expect(readQuery(`sqlite://${join(tempDir(), 'none.db')}`, 'SELECT 1')).rejects.toThrow(
      /Cannot open .*none.db/,
    );
    await expect(checkTable('sqlite::memory:', 't')).rejects.toThrow(/Name the SQLite file/);
    await expect(checkTable(`sqlite:${join(tempDir(), 'a.db')}?mode=ro`, 't')).rejects.toThrow(/no parameters/);
  });
});

describeNeeding(postgresPrograms, 'PostgreSQL', () => {
  let server: Postgres;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server?.remove());
  const dialect: Dialect = {
    samples: [
      ...everywhere,
      ['numeric', '12345678901234567890.1234567890', '12345678901234567890.1234567890'],
      ['timestamp', "'2024-03-31 02:30:00.123456'", '2024-03-31 02:30:00.123456'],
      ['time', "'23:59:59.999999'", '23:59:59.999999'],
      ['interval', "'1 mon -2 days'", '1 mon -2 days'],
      ['bytea', "'\\x00ff27'", '\\x00ff27'],
      ['boolean', 'false', false],
      ['real', "'NaN'", 'NaN'],
      ['json', `'{"a": 1.10}'`, '{"a": 1.10}'],
      ['jsonb', "'null'", 'null'],
      ['int[]', "'{1,NULL}'", '{1,NULL}'],
    ],
    series: (count) => `SELECT generate_series(1, ${count}) AS n`,
    logUpdates: [
      'CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO touched VALUES (NEW.id); RETURN NEW; END $$',
      'CREATE TRIGGER log AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION log()',
    ],
  };
  contract(() => server, dialect);
  serverContract(() => server, dialect);

  test("the database's own styles do not show, and a time keeps its offset", async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (at timestamptz, span interval, ratio float8, bytes bytea, tags text[])');
    await server.setDefaults(url, {
      DateStyle: 'German',
      TimeZone: 'Europe/Tirane',
      IntervalStyle: 'sql_standard',
      extra_float_digits: '-3',
      bytea_output: 'escape',
      array_nulls: 'off',
      client_encoding: 'LATIN1',
    });
    const row = {
      at: '2024-10-27 02:30:00+02',
      span: '-1 days +02:00:00',
      ratio: 0.1 + 0.2,
      bytes: '\\x00ff',
      tags: '{Zoë😀,NULL}',
    };
    await write(url, 't', [row]);
    expect(await select(url, 'SELECT *, tags[2] AS last FROM t')).toEqual([{ ...row, last: null }]);
  });

  test('only a timeout that the URL sets can cut off a session that waits, and a commit waits for replicas', async () => {
    const url = await server.freshDatabase();
    const shown = `current_setting('lock_timeout') || ' ' || current_setting('idle_in_transaction_session_timeout')
      || ' ' || current_setting('synchronous_commit')`;
    await server.sql(url, `CREATE TABLE t (id int, seen text DEFAULT ${shown})`);
    await server.setDefaults(url, {
      lock_timeout: '9s',
      idle_in_transaction_session_timeout: '9s',
      synchronous_commit: 'local',
    });
    await write(url, 't', [{ id: 1 }]);
    expect(await select(url, `SELECT seen, ${shown} AS now FROM t`)).toEqual([{ seen: '0 0 on', now: '0 0 on' }]);
    expect(await select(`${url}&options=-c%20lock_timeout%3D8s`, `SELECT ${shown} AS now`)).toEqual([
      { now: '8s 0 on' },
    ]);
  });

  test("the server's limits are named, and a read-only database is refused before any work", async () => {
    const url = await server.freshDatabase();
    await server.setDefaults(url, { statement_timeout: '300', default_transaction_read_only: 'on' });
    await expect(select(url, 'SELECT pg_sleep(60)')).rejects.toThrow(/raise the user's statement_timeout/);
    await expect(checkTable(url, 't')).rejects.toThrow(/default_transaction_read_only/);
  });

  test('arrays and objects go into array and JSON columns, in any schema', async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE SCHEMA s; CREATE TABLE s.t (tags text[], data jsonb)');
    await write(url, 's.t', [{ tags: ['a,b', null], data: [{ a: 1 }] }]);
    expect(await server.sql(url, 'SELECT * FROM s.t')).toEqual([{ tags: ['a,b', null], data: [{ a: 1 }] }]);
    await server.sql(url, 'CREATE TABLE sums (one numeric, many numeric[])');
    await writeTable(url, 'sums', json, [Buffer.from('{"one":1.50,"many":[[1.50],[99999999999999.99]]}\n')]);
    expect(await select(url, 'SELECT * FROM sums')).toEqual([{ one: '1.50', many: '{{1.50},{99999999999999.99}}' }]);
  });

  test('a table that was made for a write that fails does not stay', async () => {
    const url = await server.freshDatabase();
    await expect(write(url, 't', ['fine', 'NUL: \0'])).rejects.toThrow(/Nothing was written/);
    expect(await server.sql(url, "SELECT to_regclass('t') AS t")).toEqual([{ t: null }]);
  });
});

describeNeeding(mariadbPrograms, 'MariaDB', () => {
  let server: Mariadb;
  beforeAll(async () => void (server = await startMariadb()));
  afterAll(() => server?.remove());
  const dialect: Dialect = {
    samples: [
      ...everywhere,
      ['bigint unsigned', '18446744073709551615', 18446744073709551615n],
      ['decimal(30,10)', '12345678901234567890.1234567890', '12345678901234567890.1234567890'],
      ['float', '1.2345678', Math.fround(1.2345678)],
      ['datetime(6)', "'2024-03-31 02:30:00.000456'", '2024-03-31 02:30:00.000456'],
      ['datetime', "'2024-03-31 00:00:00'", '2024-03-31 00:00:00'],
      ['date', "'0000-00-00'", '0000-00-00'],
      ['timestamp(3) NULL', "'2024-06-01 02:30:00.120'", '2024-06-01 00:30:00.120+00:00'],
      ['timestamp NULL', "'0000-00-00'", '0000-00-00 00:00:00'],
      ['time(6)', "'-838:59:58.000001'", '-838:59:58.000001'],
      ["enum('2','1')", "'1'", '1'],
      ['year', '2024', 2024],
      ['blob', "x'00ff27'", '\\x00ff27'],
      ['bit(9)', "b'100000001'", '\\x0101'],
      ['point', 'POINT(0, 0)', `\\x000000000101${'0'.repeat(38)}`],
      ['json', `'{"a": 1.10}'`, '{"a": 1.10}'],
    ],
    series: (count) => `SELECT seq AS n FROM seq_1_to_${count}`,
    logUpdates: ['CREATE TRIGGER log AFTER UPDATE ON t FOR EACH ROW INSERT INTO touched VALUES (NEW.id)'],
  };
  contract(() => server, dialect);
  serverContract(() => server, dialect);

  /** For this test's sessions. */
  async function setDefaults(url: string, defaults: Record<string, string | number>) {
    for (const [name, value] of Object.entries(defaults)) {
      await server.sql(url, `SET GLOBAL ${name} = ${typeof value === 'string' ? `'${value}'` : value}`);
      onTestFinished(() => server.sql(url, `SET GLOBAL ${name} = DEFAULT`).then(() => {}));
    }
  }

  test('a server without TLS is refused where TLS is asked for, and used where it is only preferred', async () => {
    const url = await server.freshDatabase();
    for (const asking of [
      'ssl-mode=REQUIRED',
      'ssl_verify_identity=true',
      'sslaccept=strict',
      'requireSSL=true',
      'ssl={}',
    ]) {
      await expect(checkTable(`${url}&${asking}`, 't')).rejects.toThrow(/offers no TLS/);
    }
    await checkTable(`${url}&ssl-mode=PREFERRED`, 't');
  });

  test("the server's defaults change no value, and drop no row", async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (id int AUTO_INCREMENT KEY, note varchar(4))');
    await server.sql(url, 'CREATE TABLE old (a int) ENGINE=MyISAM');
    await server.sql(url, `CREATE USER plain@localhost IDENTIFIED BY '${server.password}'`);
    await server.sql(url, `GRANT ALL ON ${new URL(url).pathname.slice(1)}.* TO plain@localhost`);
    await setDefaults(url, {
      sql_mode: 'EMPTY_STRING_IS_NULL,NO_TABLE_OPTIONS',
      sql_select_limit: 1,
      init_connect: 'SET NAMES latin1', // Root is exempt from this.
      default_storage_engine: 'MyISAM',
      max_statement_time: 30,
    });
    const plain = url.replace('root', 'plain');
    const rows = [
      { id: 0, note: '' },
      { id: 5, note: 'Zoë😀' },
    ];
    for (const table of ['t', 'made']) {
      await write(plain, table, rows);
      expect(await select(plain, `SELECT * FROM ${table} ORDER BY id`)).toEqual(rows);
    }
    expect(await select(plain, 'SELECT @@max_statement_time AS most')).toEqual([{ most: 0 }]);
    await expect(write(plain, 't', [{ note: 'too long' }])).rejects.toThrow(/too long/);
    await expect(write(plain, 't', [{ id: 1.5 }])).rejects.toThrow(/"id" holds whole numbers/);
    await expect(checkTable(plain, 'old')).rejects.toThrow(/MyISAM/);
  });

  test('an answer that the server cut short is an error', async () => {
    const url = await server.freshDatabase();
    await setDefaults(url, { group_concat_max_len: 10, max_recursive_iterations: 10 });
    for (const sql of [
      'SELECT GROUP_CONCAT(seq) AS n FROM seq_1_to_99',
      "SELECT REPEAT('x', 1e8) AS n",
      'WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 99) SELECT n FROM s',
    ]) {
      await expect(select(url, sql)).rejects.toThrow(/cut the query's answer short/);
    }
  });

  test('a TIMESTAMP keeps its instant in the hour that comes twice, and NOW() keeps the zone of the server', async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (id serial, at timestamp NULL, added datetime DEFAULT NOW())');
    const times = [
      '2024-10-27 02:30:00+02',
      '2024-10-27T01:30:00.000Z',
      '2024-07-01 12:00:00',
      '2024-01-01 08:30-03:30',
    ];
    await write(
      url,
      't',
      times.map((at) => ({ at })),
    );
    const instants = ['2024-10-27 00:30:00', '2024-10-27 01:30:00', '2024-07-01 10:00:00', '2024-01-01 12:00:00'];
    expect(await select(url, 'SELECT at FROM t ORDER BY id')).toEqual(instants.map((at) => ({ at: `${at}+00:00` })));
    const recent = 'SELECT count(*) AS n FROM t WHERE added BETWEEN NOW() - INTERVAL 9 MINUTE AND NOW()';
    expect(await select(url, recent)).toEqual([{ n: 4 }]);
    for (const at of ['2024-02-30 00:00:00Z', 'soon', '2099-01-01 00:00:00']) {
      await expect(write(url, 't', [{ at }])).rejects.toThrow(/Incorrect datetime/);
    }

    const noon = "FROM t WHERE at = '2024-07-01 12:00:00'";
    await expect(select(url, `SELECT at ${noon}`)).rejects.toThrow(/timezone=UTC.*CAST/);
    expect(await select(url, `SELECT CAST(at AS DATETIME) AS at ${noon}`)).toEqual([{ at: '2024-07-01 12:00:00' }]);
    expect(await select(`${url}&timezone=UTC`, `SELECT at ${noon}`)).toEqual([]);
    expect(await select(`${url}&timezone=+02:00`, `SELECT at ${noon}`)).toEqual([{ at: '2024-07-01 12:00:00+02:00' }]);
  });

  test('a table that cannot roll back is refused', async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (a int) ENGINE=MyISAM');
    await expect(checkTable(url, 't')).rejects.toThrow(/MyISAM.*ENGINE=InnoDB/);
    await expect(merge(url, 't', 'a', [{ a: 1 }])).rejects.toThrow(/MyISAM.*ENGINE=InnoDB/);
  });

  test('a key of any type of text finds its row, and a column that follows the clock takes the time given', async () => {
    const url = await server.freshDatabase();
    await server.sql(
      url,
      'CREATE TABLE t (a tinytext, b varchar(2000), c char(2), at timestamp DEFAULT NOW() ON UPDATE NOW())',
    );
    for (const at of ['2024-01-01 00:00:00+00:00', '2025-01-01 00:00:00+00:00']) {
      const row = { a: 'a', b: 'b', c: 'c', at };
      await merge(url, 't', ['a', 'b', 'c'], [row]);
      await merge(url, 't', 'a', [row]);
      expect(await select(url, 'SELECT * FROM t')).toEqual([row]);
    }
  });

  test('a user who may make no temporary table is refused a key before any work', async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'CREATE TABLE t (id int)');
    await server.sql(url, `CREATE USER clerk@localhost IDENTIFIED BY '${server.password}'`);
    await server.sql(url, `GRANT SELECT, INSERT, UPDATE ON ${new URL(url).pathname.slice(1)}.* TO clerk@localhost`);
    await expect(checkTable(url.replace('root', 'clerk'), 't', { key: 'id' })).rejects.toThrow(
      /denied.*temporary tables/,
    );
  });

  test('a table that was made for a write that fails does not stay', async () => {
    const url = await server.freshDatabase();
    await server.sql(url, 'SET GLOBAL max_allowed_packet = 1048576');
    await expect(write(url, 't', ['fine', 'x'.repeat(2 ** 21)])).rejects.toThrow(/Nothing was written/);
    expect(await server.sql(url, 'SHOW TABLES')).toEqual([]);
  });
});
