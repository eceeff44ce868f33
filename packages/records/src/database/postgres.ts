import type { QueryArrayConfig } from 'pg';
import { limits } from '@idlegrid/protocol';
import { parameterOf } from './cells.ts';
import { type Column, connectTimeoutMs, type Database, doubleQuoted, insertStatement } from './database.ts';

const mostRowsPerFetch = 2000;

export async function connectPostgres(url: string): Promise<Database> {
  const { default: pg } = await import('pg');
  const client = new pg.Client({
    connectionString: url,
    connectionTimeoutMillis: connectTimeoutMs,
    keepAlive: true,
    fallback_application_name: 'idlegrid',
    // The driver's own parsers would round decimals and shift dates.
    types: { getTypeParser: () => (text: string) => text },
  });
  // A lost connection also fails the query that meets it.
  client.on('error', () => {});
  await client.connect();

  const { BOOL, INT2, INT4, INT8, FLOAT4, FLOAT8 } = pg.types.builtins;
  const numberTypes = new Set<number>([INT2, INT4, INT8, FLOAT4, FLOAT8]);
  function cellJson(text: string | null, type: number): string {
    if (text === null) return 'null';
    if (type === Number(BOOL)) return String(text === 't');
    // NaN and Infinity stay strings.
    return numberTypes.has(type) && /^-?\d/.test(text) ? text : JSON.stringify(text);
  }

  async function fetch(count: number): Promise<{ columns: string[]; rows: string[] }> {
    const { fields, rows } = await client.query<(string | null)[]>({
      text: `FETCH ${count} FROM input`,
      rowMode: 'array',
    });
    return {
      columns: fields.map((field) => field.name),
      rows: rows.map((row) => `[${row.map((text, index) => cellJson(text, fields[index]!.dataTypeID)).join()}]`),
    };
  }

  /** Fetches grow toward a block's worth, so wide rows come few at a time. */
  async function* rowsFrom(rows: string[]): AsyncGenerator<string[]> {
    while (rows.length > 0) {
      yield rows;
      const rowLength = rows.reduce((sum, row) => sum + row.length, 0) / rows.length;
      ({ rows } = await fetch(
        Math.min(rows.length * 2, Math.ceil(limits.blockTargetBytes / rowLength), mostRowsPerFetch),
      ));
    }
  }

  return {
    async query(sql) {
      await client.query(
        'BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex',
      );
      // The extended protocol takes one statement only.
      const declare = { text: `DECLARE input NO SCROLL CURSOR FOR ${sql}`, rowMode: 'array', queryMode: 'extended' };
      await client.query(declare as QueryArrayConfig);
      const { columns, rows } = await fetch(1);
      return { columns, rows: rowsFrom(rows) };
    },
    async columnsOf(table) {
      const { rows } = await client.query<{ name: string; category: string }>(
        `SELECT attname AS name, typcategory AS category FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
         WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
        [table],
      );
      const columns = rows.map(({ name, category }): Column =>
        category === 'A' ? { name, holds: 'array' } : { name },
      );
      return columns.length > 0 ? columns : undefined;
    },
    async insert(table, columns, rows) {
      const [sql, parameters] = insertStatement(table, columns, rows, {
        quote: doubleQuoted,
        placeholder: (position) => `$${position}`,
        parameter: (value, column) =>
          column.holds === 'array' && Array.isArray(value) ? value : parameterOf(value, column),
      });
      await client.query(sql, parameters);
    },
    run: (sql) => client.query(sql),
    quote: doubleQuoted,
    types: {
      integer: 'bigint',
      'big integer': 'bigint',
      float: 'double precision',
      boolean: 'boolean',
      bytes: 'bytea',
      text: 'text',
    },
    undoesCreate: true,
    close: () => void client.end().catch(() => {}),
  };
}
