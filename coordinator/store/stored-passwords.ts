// Release 0.1.0 took a database's URL or connection string for the name of a file on the coordinator, and stored it with its password.
// This takes such passwords out of inputs, and out of all that describes a job. A task's own command, params and
// arguments stay as they are: it could not run without them.
import { isConnectionString } from '@idlegrid/basics/urls';
import { redactUrl } from '@idlegrid/databases';
import { sql } from 'kysely';
import type { Db } from './tables.ts';

const schemes = ['postgres', 'postgresql', 'mysql', 'mariadb'];
/** A password may hold a space. Where an error quotes a path, the words after it show where the URL ends. */
const urls = new RegExp(`(?:${schemes.join('|')})://(?:.{0,4096}?(?= in a folder that is open)|\\S{0,4096})`, 'gi');
const password = /:\/\/.*:.*@|(password|pwd)\d?=/i;
/** Other connection strings have no scheme to find them by. They stand where an error or an input names a file. */
const pathsInErrors = /(?<=there is no file ).{1,4096}?(?= in a folder that is open)/g;
const pathsInInputs = /(?<="path":")(?:[^"\\]|\\.){1,4096}/g;
/** A row that holds a password has one of these, in lower case. */
const marks = [...schemes.map((scheme) => `${scheme}://`), 'there is no file ', '"from":"server"'];

export function holdsPassword(text: string): boolean {
  if (text.includes('://') && text.match(urls)?.some((url) => password.test(url))) return true;
  const paths = [pathsInErrors, pathsInInputs].flatMap((form) => text.match(form) ?? []);
  return paths.some((path) => cleanPath(path) !== path);
}

const cleanPath = (path: string): string => (isConnectionString(path) ? redactUrl(path) : path);

function cleanText(text: string): string {
  return text.replace(urls, (url) => (password.test(url) ? redactUrl(url) : url)).replace(pathsInErrors, cleanPath);
}

function cleanEachText(json: string): string {
  return JSON.stringify(
    JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? cleanText(value) : value)),
  );
}

function cleanInputs(json: string): string {
  function clean(this: { from?: unknown }, key: string, value: string): unknown {
    return this.from === 'server' && key === 'path' ? cleanPath(value) : value;
  }
  return JSON.stringify(JSON.parse(json, clean));
}

const places = [
  { table: 'schedules', key: ['name'], column: 'definition', clean: cleanInputs },
  { table: 'jobs', key: ['seq'], column: 'input', clean: cleanInputs },
  { table: 'jobs', key: ['seq'], column: 'error', clean: cleanEachText },
  { table: 'jobs', key: ['seq'], column: 'name', clean: cleanText },
  { table: 'audit', key: ['number'], column: 'detail', clean: cleanEachText },
  { table: 'logs', key: ['root', 'offset'], column: 'text', clean: cleanEachText },
];

export async function removePasswords(db: Db): Promise<void> {
  for (const { table, key, column, clean } of places) {
    const keyColumns = sql.join(key.map((name) => sql.id(name)));
    const isMarked = sql.join(
      marks.map((mark) => sql`lower(${sql.id(column)}) like ${`%${mark}%`}`),
      sql` or `,
    );
    const { rows } = await sql<Record<string, string>>`select ${keyColumns}, ${sql.id(column)} from ${sql.id(table)}
      where ${isMarked}`.execute(db);
    for (const row of rows) {
      const cleaned = clean(row[column]!);
      if (cleaned === row[column]) continue;
      await sql`update ${sql.id(table)} set ${sql.id(column)} = ${cleaned}
        where (${keyColumns}) = (${sql.join(key.map((name) => row[name]))})`.execute(db);
    }
  }
}
