import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Connection, FieldPacket, RowDataPacket } from 'mysql2';
import { GridError } from '@idlegrid/basics';
import { cellJson, parameterOf } from './cells.ts';
import { type Column, connectTimeoutMs, type Database, insertStatement } from './database.ts';

const batchLength = 64 * 1024;
const bigIntType = 8;

export async function connectMysql(url: string): Promise<Database> {
  // The driver would pass over these, and connect in the clear.
  if (/[?&](ssl[-_]?mode|useSSL|tls)=/i.test(url)) {
    throw new GridError('In a MySQL URL, TLS is asked for with ?ssl={"verifyIdentity":true}. Use that instead.');
  }
  const { default: mysql } = await import('mysql2');
  const connection = mysql.createConnection({
    uri: url,
    password: new URL(url).password ? undefined : process.env.MYSQL_PWD,
    connectTimeout: connectTimeoutMs,
    // The driver would otherwise round big integers, shift dates, and parse JSON and geometry.
    supportBigNumbers: true,
    bigNumberStrings: true,
    dateStrings: true,
    jsonStrings: true,
    typeCast: (field, next) => (field.type === 'GEOMETRY' ? field.buffer() : next()),
    // Batches differ in shape, and the server limits prepared statements for all its clients together.
    maxPreparedStatements: 8,
  });
  // A lost connection also fails the statement that meets it.
  connection.on('error', () => {});
  const client = connection.promise();
  // The driver's own destroy() leaves a paused socket open, and a waiting statement unanswered.
  const close = (): void => void (connection as Connection & { stream: Socket }).stream.destroy();
  try {
    // Without strict mode, a value that does not fit is cut to fit. The timeout is for a reader that has to wait.
    await client.query(
      "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES'), net_write_timeout = 86400",
    );
  } catch (error) {
    close();
    throw error;
  }

  return {
    async query(sql) {
      await client.query('SET SESSION TRANSACTION READ ONLY');
      return streamQuery(connection, sql);
    },
    async columnsOf(table) {
      let definition: RowDataPacket[];
      try {
        [definition] = await client.query<RowDataPacket[]>(`SHOW CREATE TABLE ${table}`);
      } catch (error) {
        if ((error as { code?: string }).code === 'ER_NO_SUCH_TABLE') return undefined;
        throw error;
      }
      const engine = /^\) ENGINE=(\w+)/m.exec(String(definition[0]?.['Create Table']))?.[1];
      const [unsafe] = await client.execute<RowDataPacket[]>(
        "SELECT 1 FROM information_schema.engines WHERE engine = ? AND transactions = 'NO'",
        [engine ?? ''],
      );
      if (unsafe.length > 0) {
        throw new GridError(
          `The table ${table} uses ${engine}, which cannot undo a half-finished write. Run: ALTER TABLE ${table} ENGINE=InnoDB`,
        );
      }
      const [columns] = await client.query<RowDataPacket[]>(`SHOW COLUMNS FROM ${table}`);
      return columns.map(({ Field: name, Type: type }): Column =>
        /^(\w*blob|\w*binary|bit|geom\w*|\w*point|\w*linestring|\w*polygon)\b/.test(String(type))
          ? { name, holds: 'bytes' }
          : { name },
      );
    },
    async insert(table, columns, rows) {
      const [sql, parameters] = insertStatement(table, columns, rows, { quote, placeholder: () => '?', parameter });
      await client.execute(sql, parameters);
    },
    run: (sql) => client.query(sql),
    quote,
    types: {
      integer: 'BIGINT',
      'big integer': 'BIGINT',
      float: 'DOUBLE',
      boolean: 'BOOLEAN',
      bytes: 'LONGBLOB',
      text: 'LONGTEXT CHARACTER SET utf8mb4',
    },
    undoesCreate: false,
    close,
  };
}

function quote(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

function parameter(value: unknown, column: Column): string | number | boolean | Buffer | null {
  // Sent as text, "true" is no BOOLEAN, and "1" in a BIT column is that character's code.
  if (typeof value === 'boolean' || (typeof value === 'number' && column.holds === 'bytes')) return value;
  return parameterOf(value, column);
}

/**
 * A prepared statement, because the text protocol rounds a FLOAT to six digits.
 * The driver's own stream() is not told when the connection is lost, and would wait for ever.
 */
function streamQuery(connection: Connection, sql: string): ReturnType<Database['query']> {
  return new Promise((resolve, reject) => {
    const rows = new Readable({ objectMode: true, highWaterMark: 2, read: () => connection.resume() });
    rows.on('error', reject);
    let fields: FieldPacket[] | undefined;
    let batch: string[] = [];
    let length = 0;
    const fail = (error: Error): void => void rows.destroy(error);

    connection.on('error', fail);
    connection
      .execute({ sql, rowsAsArray: true })
      .on('error', fail)
      .on('fields', (given: FieldPacket[] | undefined) => {
        if (!given) return;
        if (fields) return fail(new GridError('The query gives more than one set of rows. Give one SELECT.'));
        fields = given;
        resolve({ columns: given.map((field) => field.name), rows });
      })
      .on('result', (row: unknown) => {
        if (!Array.isArray(row)) return;
        const cells = row.map((value, index) =>
          fields![index]!.columnType === bigIntType ? String(value) : cellJson(value),
        );
        batch.push(`[${cells.join()}]`);
        length += batch.at(-1)!.length;
        if (length < batchLength) return;
        if (!rows.push(batch)) connection.pause();
        [batch, length] = [[], 0];
      })
      .on('end', () => {
        if (!fields) return fail(new GridError('The query gives no rows to read. Give a SELECT.'));
        rows.push(batch);
        rows.push(null);
      });
  });
}
