import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import { serverFolder, serverUser, startServer } from './server-process.ts';

/** For describeNeeding. The server itself is in /usr/sbin, which only root has on its PATH. */
export const mariadbPrograms = ['mariadb-install-db', 'setpriv'];

const password = 'hush-hush';

/** A private MariaDB server on a Unix socket, in Berlin's time zone. Call `remove()` when the suite ends. */
export async function startMariadb(options = ['--skip-networking']) {
  const dir = serverFolder();
  const socket = join(dir, 'socket');
  // A server that starts deletes every temporary table in its tmpdir, so each has its own.
  const settings = ['--no-defaults', `--tmpdir=${dir}`, `--datadir=${join(dir, 'data')}`, '--innodb-log-file-size=8M'];
  await promisify(execFile)(
    'mariadb-install-db',
    [...settings, '--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve'],
    { ...serverUser, cwd: dir },
  );

  const urlOf = (database: string, login = `root:${password}`) =>
    `mysql://${login}@localhost/${database}?socketPath=${encodeURIComponent(socket)}`;
  let end: Awaited<ReturnType<typeof startServer>> | undefined;
  let databases = 0;

  const server = {
    password,
    /** Starts it again after `stop()`, with its data and at the same address. */
    async start() {
      const command = [
        'env',
        'TZ=Europe/Berlin',
        'mariadbd',
        ...settings,
        `--socket=${socket}`,
        ...options,
        '--character-set-server=utf8mb4',
      ];
      end ??= await startServer(command, dir, /ready for connections/);
    },
    /** Cuts every connection. After a `crash` the next start has to recover. */
    async stop(how: 'cleanly' | 'crash' = 'cleanly') {
      await end?.(how === 'crash' ? 'SIGKILL' : 'SIGTERM');
      end = undefined;
    },
    /** The URL of a new, empty database. */
    async freshDatabase() {
      const name = `test${++databases}`;
      await server.sql(urlOf(''), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    /** Runs one statement on a connection of its own, and gives its rows. */
    async sql(url: string, text: string) {
      const connection = await mysql.createConnection(url);
      try {
        return (await connection.query(text))[0] as Record<string, unknown>[];
      } finally {
        await connection.end();
      }
    },
    async remove() {
      await server.stop('crash');
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await server.start();
  await server.sql(urlOf('', 'root'), `SET PASSWORD = PASSWORD('${password}')`);
  return server;
}

export type Mariadb = Awaited<ReturnType<typeof startMariadb>>;
