// With IDLEGRID_TEST_DATABASE=postgres, one server is started for the whole run, and each test grid gets a database.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { startPostgres } from './postgres.ts';

export async function setup() {
  if (process.env.IDLEGRID_TEST_DATABASE !== 'postgres') return undefined;
  const server = await startPostgres();
  process.env.IDLEGRID_TEST_SERVER = await server.freshDatabase();
  return () => server.remove();
}

/** The URL of a new database on the run's server, where the run has one. */
export async function databaseOfRun() {
  if (process.env.IDLEGRID_TEST_DATABASE !== 'postgres') return undefined;
  const url = new URL(process.env.IDLEGRID_TEST_SERVER!);
  const name = `grid${randomUUID().slice(0, 8)}`;
  const client = new pg.Client(url.href);
  await client.connect();
  await client.query(`create database ${name}`).finally(() => client.end());
  url.pathname = name;
  return url.href;
}
