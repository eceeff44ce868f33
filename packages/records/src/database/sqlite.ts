import { setImmediate } from 'node:timers/promises';
import type { Statement } from 'better-sqlite3';
import { GridError } from '@idlegrid/basics';
import { requireAllowed, requireOpenedInside } from '@idlegrid/basics/fence';
import { sqlitePathOf } from '@idlegrid/databases';
import { cellJson, fitsInt64, parameterOf, simplified } from './cells.ts';
import { type Column, type Database, doubleQuoted, type Kind, type Purpose, staging, updateFrom } from './database.ts';

const batchLength = 64 * 1024;
const lockWaitMs = 15_000;

const types: Record<Kind, string> = {
  integer: 'INTEGER',
  'big integer': 'INTEGER',
  float: 'REAL',
  boolean: 'INTEGER',
  bytes: 'BLOB',
  text: 'TEXT',
};

export async function openSqlite(url: string, purpose: Purpose): Promise<Database> {
  // On an older Node the driver does not throw: it crashes the process.
  if (Number.parseInt(process.versions.node) < 22) {
    throw new GridError(
      `SQLite needs Node 22 or later, and this is ${process.version}. Upgrade, or use the idlegrid command.`,
    );
  }
  const path = sqlitePathOf(url)!;
  if (/\?\w+=/.test(path)) throw new GridError('A SQLite URL takes no parameters. Remove the ? and what follows it.');
  // Either name would open a database that vanishes when it is closed.
  if (['', ':memory:'].includes(path.trim())) throw new GridError('Name the SQLite file, like sqlite:data.db.');
  const { default: Sqlite } = await import('better-sqlite3');
  requireAllowed(purpose, path);
  const database = new Sqlite(path, { readonly: purpose === 'read', timeout: lockWaitMs }).defaultSafeIntegers();
  requireOpenedInside(purpose, path);
  let cursor: IterableIterator<unknown[]> | undefined;

  async function* rowsOf(statement: Statement<[], unknown[]>): AsyncGenerator<string[]> {
    let batch: string[] = [];
    let length = 0;
    for (const row of (cursor = statement.iterate())) {
      batch.push(`[${row.map(cellJson).join()}]`);
      length += batch.at(-1)!.length;
      if (length < batchLength) continue;
      yield batch;
      [batch, length] = [[], 0];
      // The driver is synchronous, and timers and signals need their turn.
      await setImmediate();
    }
    yield batch;
  }

  return {
    async query(sql) {
      const statement = database.prepare<[], unknown[]>(sql);
      if (!statement.reader) throw new GridError('The query gives no rows to read. Give a SELECT.');
      return { columns: statement.columns().map((column) => column.name), rows: rowsOf(statement.raw()) };
    },
    async columnsOf(table) {
      try {
        const columns = database.prepare(`SELECT * FROM ${table}`).columns();
        return columns.map(({ name, type }): Column => ({
          name,
          holds: /blob|binary|^any$|^$/i.test(type ?? '') ? 'bytes' : undefined,
          hasNoBlank: /int|real|floa|doub|num|dec|bool|date|time/i.test(type ?? ''),
        }));
      } catch (error) {
        if (error instanceof Error && error.message.startsWith('no such table')) return undefined;
        throw error;
      }
    },
    async insert(table, columns, rows) {
      // SQLite has no DEFAULT among values, so each set of fields has a statement of its own.
      const statements = new Map<string, Statement>();
      for (const row of rows) {
        const given = [...columns.keys()].filter((index) => row[index] !== undefined);
        const shape = given.join();
        if (!statements.has(shape)) {
          const names = given.map((index) => doubleQuoted(columns[index]!.name));
          const values =
            given.length > 0 ? `(${names.join()}) VALUES (${given.map(() => '?').join()})` : 'DEFAULT VALUES';
          statements.set(shape, database.prepare(`INSERT INTO ${table} ${values}`));
        }
        statements.get(shape)!.run(given.map((index) => parameter(simplified(row[index]), columns[index]!)));
      }
    },
    // The lock is taken at the start, where SQLite can wait for it.
    begin: async () => database.exec('BEGIN IMMEDIATE'),
    run: async (sql) => database.exec(sql),
    select: async (sql) => database.prepare<[], unknown[]>(sql).raw().all(),
    quote: doubleQuoted,
    typeFor: (kind) => types[kind],
    stage: async (table, columns) =>
      database.exec(
        `CREATE TEMPORARY TABLE ${staging.table} AS
         SELECT 0 AS ${staging.place}, '' AS ${staging.given}, ${columns.map(({ name }) => doubleQuoted(name)).join()}
         FROM ${table} LIMIT 0;
         CREATE INDEX temp.${staging.given} ON ${staging.table} (${staging.given})`,
      ),
    analyse: async (table) => database.exec(`ANALYZE temp.${table}`),
    updateJoined: updateFrom,
    differs: (left, right) => `${left} IS NOT ${right} COLLATE BINARY`,
    undoesCreate: true,
    close() {
      cursor?.return?.();
      database.close();
    },
  };
}

function parameter(value: unknown, column: Column): unknown {
  // The driver binds every number as a float, which a text column would keep as "1.0".
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value as boolean | number);
  if (typeof value === 'number' || (typeof value === 'bigint' && fitsInt64(value))) return value;
  return parameterOf(value, column);
}
