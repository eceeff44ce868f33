// Release 0.1.0 took a database's URL for the name of a file on the coordinator, and stored it with its password.
// This takes such passwords out of inputs, and out of all that describes a job. A task's own command, params and
// arguments stay as they are: it could not run without them.
import { isDatabaseUrl, redactUrl } from '@idlegrid/databases';
import { sql } from 'kysely';
import type { Db } from './tables.ts';

const schemes = ['postgres', 'postgresql', 'mysql', 'mariadb'];
/** A password may hold a space. Where an error quotes a path, the words after it show where the URL ends. */
const urls = new RegExp(`(?:${schemes.join('|')})://(?:.{0,4096}?(?= in a folder that is open)|\\S{0,4096})`, 'gi');
const password = /:\/\/.*:.*@|(password|pwd)\d?=/i;

export function holdsPassword(text: string): boolean {
  return text.match(urls)?.some((url) => password.test(url)) ?? false;
}

const cleanText = (text: string): string => text.replace(urls, (url) => (password.test(url) ? redactUrl(url) : url));

function cleanEachText(json: string): string {
  return JSON.stringify(
    JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? cleanText(value) : value)),
  );
}

function cleanInputs(json: string): string {
  function clean(this: { from?: unknown }, key: string, value: string): unknown {
    return this.from === 'server' && key === 'path' && isDatabaseUrl(value) ? redactUrl(value) : value;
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
    const hasUrl = sql.join(
      schemes.map((scheme) => sql`lower(${sql.id(column)}) like ${`%${scheme}://%`}`),
      sql` or `,
    );
    const { rows } = await sql<Record<string, string>>`select ${keyColumns}, ${sql.id(column)} from ${sql.id(table)}
      where ${sql.id(column)} like '%://%' and (${hasUrl})`.execute(db);
    for (const row of rows) {
      await sql`update ${sql.id(table)} set ${sql.id(column)} = ${clean(row[column]!)}
        where (${keyColumns}) = (${sql.join(key.map((name) => row[name]))})`.execute(db);
    }
  }
}
