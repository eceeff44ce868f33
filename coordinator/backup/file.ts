// A backup is gzipped JSON lines: a header, then pages of rows, then parts of files, with bytes in base64. It is the
// same for both databases. Gzip's own length and checksum show a file that is cut short or damaged.
import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { GridError } from '@idlegrid/basics';
import { FilePart, release, StoredName, type StoredPart } from '@idlegrid/protocol';
import * as z from 'zod';
import { listTables, type Table } from '../store/catalog.ts';
import { migrations } from '../store/migrations.ts';
import type { Db } from '../store/tables.ts';
import { readTable, type Row } from '../store/whole-tables.ts';

const Header = z.object({
  idlegrid: z.literal('backup'),
  format: z.int().min(1),
  release: z.string(),
  madeAt: z.int(),
});
const Page = z.object({ table: z.string(), rows: z.array(z.array(z.union([z.string(), z.number(), z.null()]))) });
const Part = FilePart.extend({
  hash: StoredName,
  data: z.string().transform((text): Buffer => Buffer.from(text, 'base64')),
});
const PageOrPart = z.union([Page, Part]);
export type Header = z.infer<typeof Header>;

const headerBytes = 1024;
/** Far more than a page, which may end with the largest row. */
const lineBytes = 256 * 2 ** 20;
const chunkSize = 256 * 1024;

/** Compressing runs on another thread, and the writer gets a turn after each page. */
export function writeBackup(
  snapshot: Db,
  madeAt: number,
  files: AsyncIterable<StoredPart> | StoredPart[] = [],
): Readable {
  async function* lines(): AsyncGenerator<string> {
    const header: Header = { idlegrid: 'backup', format: migrations.length, release, madeAt };
    yield `${JSON.stringify(header)}\n`;
    for (const table of await listTables(header.format)) {
      for await (const rows of readTable(snapshot, table)) {
        yield `${JSON.stringify({ table: table.name, rows: rows.map((row) => encodeRow(table, row)) })}\n`;
        await new Promise(setImmediate);
      }
    }
    for await (const { data, ...part } of files) {
      yield `${JSON.stringify({ ...part, data: data.toString('base64') })}\n`;
    }
  }
  return pipeline(Readable.from(lines(), { objectMode: false }), createGzip({ level: 1, chunkSize }), () => {});
}

function encodeRow({ columns }: Table, row: Row): unknown[] {
  return columns.map(({ name }) => (Buffer.isBuffer(row[name]) ? row[name].toString('base64') : row[name]));
}

/** Reads all of a file, so that nothing is begun with one that cannot be restored. */
export async function checkBackup(file: string): Promise<Header> {
  const notOne = new GridError(`${file} is not a backup. Give a file that "idlegrid backup" wrote, as it wrote it.`);
  const start = Buffer.concat(await createReadStream(file, { end: 1 }).toArray());
  if (start.toString('hex') !== '1f8b') throw notOne;
  let header: Header | undefined;
  for await (const line of readLines(file, () => (header ? lineBytes : headerBytes))) {
    header ??= parseLine(Header, line);
    if (!header) throw notOne;
    if (header.format > migrations.length) {
      throw new GridError(
        `${file} has format ${header.format}, from Idlegrid ${header.release}; this one reads up to ${migrations.length}. Upgrade Idlegrid.`,
      );
    }
  }
  if (!header) throw notOne;
  return header;
}

export async function* readBackup(
  file: string,
  { format }: Header,
): AsyncGenerator<{ table: string; rows: Row[] } | StoredPart> {
  const tables = await listTables(format);
  const lines = readLines(file, () => lineBytes);
  await lines.next();
  for await (const line of lines) {
    const page = parseLine(PageOrPart, line);
    if (page && 'hash' in page) {
      yield page;
      continue;
    }
    const table = tables.find(({ name }) => name === page?.table);
    if (!page || !table || page.rows.some((row) => row.length !== table.columns.length)) throw damaged(file);
    yield { table: table.name, rows: page.rows.map((values) => decodeRow(table, values)) };
  }
}

function decodeRow({ columns }: Table, values: (string | number | null)[]): Row {
  return Object.fromEntries(
    columns.map(({ name, type }, place) => {
      const value = values[place] ?? null;
      return [name, type === 'BLOB' && typeof value === 'string' ? Buffer.from(value, 'base64') : value];
    }),
  );
}

function parseLine<T>(schema: z.ZodType<T>, line: Buffer): T | undefined {
  try {
    return schema.parse(JSON.parse(line.toString()));
  } catch {
    return undefined;
  }
}

/** A line that is too long, or has no end, comes out empty, which nothing takes for a line of a backup. */
async function* readLines(file: string, maxBytes: () => number): AsyncGenerator<Buffer> {
  const unzipped: AsyncIterable<Buffer> = pipeline(createReadStream(file), createGunzip({ chunkSize }), () => {});
  let parts: Buffer[] = [];
  let bytes = 0;
  try {
    for await (let rest of unzipped) {
      for (let end; (end = rest.indexOf('\n')) !== -1; rest = rest.subarray(end + 1)) {
        yield Buffer.concat([...parts, rest.subarray(0, end)]);
        [parts, bytes] = [[], 0];
      }
      parts.push(rest);
      if ((bytes += rest.length) > maxBytes()) break;
    }
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code?.startsWith('Z_') ? damaged(file) : error;
  }
  if (bytes > 0) yield Buffer.alloc(0);
}

function damaged(file: string): GridError {
  return new GridError(`${file} is cut short or damaged. Copy it again, or use an earlier backup.`);
}
