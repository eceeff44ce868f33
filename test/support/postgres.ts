import { execFile, execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { serverFolder, serverUser, startServer } from './server-process.ts';

/** For describeNeeding. Debian keeps the server itself off the PATH. */
export const postgresPrograms = ['pg_ctlcluster', 'pg_config', 'setpriv'];

const password = 'hush-hush';

/** A private PostgreSQL server on a Unix socket. Call `remove()` when the suite ends. */
export async function startPostgres(settings: { port?: number; [name: string]: unknown } = {}) {
  const bin = execFileSync('pg_config', ['--bindir'], { encoding: 'utf8' }).trim();
  const dir = serverFolder();
  const data = join(dir, 'data');
  await promisify(execFile)(
    'bash',
    [
      '-c',
      `"$0" -D "$1" -U grid -A scram-sha-256 -E UTF8 --locale C --no-sync --pwfile <(echo ${password})`,
      join(bin, 'initdb'),
      data,
    ],
    { ...serverUser, cwd: dir },
  );

  const urlOf = (database: string) =>
    `postgres://grid:${password}@localhost${settings.port ? `:${settings.port}` : ''}/${database}?host=${encodeURIComponent(dir)}`;
  let end: Awaited<ReturnType<typeof startServer>> | undefined;
  let databases = 0;

  const server = {
    password,
    bin,
    dir,
    data,
    /** Starts it again after `stop()`, with its data and at the same address. */
    async start() {
      const all = Object.entries({ listen_addresses: '', fsync: 'off', ...settings });
      const command = [
        join(bin, 'postgres'),
        '-D',
        data,
        '-k',
        dir,
        ...all.map(([name, value]) => `--${name}=${value}`),
      ];
      end ??= await startServer(command, dir, /ready to accept (read-only )?connections/);
    },
    /** Cuts every connection. After a `crash` the next start has to recover. */
    async stop(how: 'cleanly' | 'crash' = 'cleanly') {
      await end?.(how === 'crash' ? 'SIGQUIT' : 'SIGINT');
      end = undefined;
    },
    async restart(how?: 'cleanly' | 'crash') {
      await server.stop(how);
      await server.start();
    },
    /** The URL of a new, empty database. */
    async freshDatabase() {
      const name = `test${++databases}`;
      await server.sql(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    /** Runs statements on a connection of their own, and gives the last one's rows. */
    async sql(url: string, text: string): Promise<Record<string, unknown>[]> {
      const client = new pg.Client(url);
      await client.connect();
      try {
        return [await client.query(text)].flat().at(-1)!.rows;
      } finally {
        await client.end();
      }
    },
    /** For the sessions that begin from now on. */
    async setDefaults(url: string, defaults: Record<string, string>) {
      const alter = `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET`;
      await server.sql(
        url,
        Object.entries(defaults)
          .map(([name, value]) => `${alter} ${name} = '${value}';`)
          .join(''),
      );
    },
    async remove() {
      await server.stop('crash');
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
