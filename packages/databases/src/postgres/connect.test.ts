import { execFile } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeCertificates } from '../../../../test/support/certificates.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { type Postgres, postgresPrograms, startPostgres } from '../../../../test/support/postgres.ts';
import { freePort } from '../../../../test/support/server-process.ts';
import { openStore } from '../../../../test/support/stores.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { remedyFor } from '../errors.ts';
import { connectPostgres } from './connect.ts';
import { readSettings } from './settings.ts';

const run = promisify(execFile);
const report = `select concat_ws(' ', case when ssl then 'tls' else 'clear' end,
  case when pg_is_in_recovery() then 'replica' end) as how from pg_stat_ssl where pid = pg_backend_pid()`;

describeNeeding([...postgresPrograms, 'openssl'], 'a PostgreSQL URL', () => {
  let files: ReturnType<typeof makeCertificates>;
  let primary: Postgres, replica: Postgres;
  let names: Record<string, string | number>;

  // The primary has TLS from a private authority, and its certificate does not name 127.0.0.2. The replica has no TLS.
  beforeAll(async () => {
    files = makeCertificates();
    const [port, replicaPort] = [await freePort(), await freePort()];
    const tls = {
      ssl: 'on',
      ssl_cert_file: files.server.cert,
      ssl_key_file: files.server.key,
      ssl_ca_file: files.authority,
    };
    [primary, replica] = await Promise.all([
      startPostgres({ port, listen_addresses: '127.0.0.1,127.0.0.2', ...tls }),
      startPostgres({ port: replicaPort, listen_addresses: '127.0.0.1' }),
    ]);
    const users = ['secure', 'plain', 'holder', 'trusted', 'unhashed'];
    await primary.sql(
      await primary.freshDatabase(),
      users.map((user) => `create user ${user} password 'a:b+/';`).join(''),
    );
    writeFileSync(
      join(primary.data, 'pg_hba.conf'),
      `local all all scram-sha-256
      host all grid 127.0.0.0/8 scram-sha-256
      hostssl all secure 127.0.0.0/8 scram-sha-256
      hostnossl all plain 127.0.0.0/8 scram-sha-256
      hostssl all holder 127.0.0.0/8 cert
      host all trusted 127.0.0.0/8 trust
      host all unhashed 127.0.0.0/8 password`,
    );
    await replica.stop();
    writeFileSync(join(replica.data, 'standby.signal'), '');
    await Promise.all([primary.restart(), replica.start()]);
    names = {
      GRID: `grid:${primary.password}`,
      PASSWORD: 'a:b+%2F',
      PRIMARY: `127.0.0.1:${port}`,
      REPLICA: `127.0.0.1:${replicaPort}`,
      DOWN: `${encodeURIComponent(replica.data)}:1`,
      PORT: port,
      SOCKET: encodeURIComponent(primary.dir),
      AUTHORITY: files.authority,
      STRANGER: files.stranger,
    };
  });
  afterAll(() => Promise.all([primary?.remove(), replica?.remove(), files?.remove()]));

  const urlOf = (text: string) => `postgres://${text.replace(/\b[A-Z]{4,}\b/g, (name) => String(names[name]))}`;

  async function ours(text: string, env: NodeJS.ProcessEnv) {
    try {
      const { client } = await connectPostgres(readSettings(urlOf(text), env), {
        role: 'any',
        connectTimeoutMs: 60_000,
      });
      return (await client.query(report).finally(() => client.end())).rows[0].how;
    } catch (error) {
      return `fails: ${(error as Error).message}. ${remedyFor(error)}`;
    }
  }

  /** A pattern stands for a failure, with our message. */
  async function expectAsPsql(text: string, outcome: string | RegExp, env: NodeJS.ProcessEnv = { HOME: tempDir() }) {
    const psql = run(join(primary.bin, 'psql'), ['-XAtwc', report, urlOf(text)], { env }).then(
      ({ stdout }) => stdout.trim(),
      () => 'fails',
    );
    const expected = typeof outcome === 'string' ? [outcome, outcome] : [expect.stringMatching(outcome), 'fails'];
    expect([await ours(text, env), await psql]).toEqual(expected);
  }

  test.each([
    ['GRID@PRIMARY/postgres', 'tls'],
    ['GRID@PRIMARY/postgres?sslmode=disable', 'clear'],
    ['GRID@PRIMARY/postgres?sslmode=allow', 'clear'],
    ['GRID@PRIMARY/postgres?sslmode=require', 'tls'],
    ['GRID@PRIMARY/postgres?ssl=true', 'tls'],
    ['GRID@PRIMARY/postgres?sslmode=prefer&sslrootcert=STRANGER', 'clear'],
    ['GRID@PRIMARY/postgres?sslmode=require&sslrootcert=STRANGER', /sslrootcert=FILE/],
    ['GRID@PRIMARY/postgres?sslmode=verify-ca', /sslrootcert=FILE/],
    ['GRID@PRIMARY/postgres?sslmode=verify-full', /sslrootcert=FILE/],
    ['GRID@PRIMARY/postgres?sslmode=verify-full&sslrootcert=AUTHORITY', 'tls'],
    ['GRID@localhost:PORT/postgres?sslmode=verify-full&sslrootcert=AUTHORITY&hostaddr=127.0.0.2', 'tls'],
    [
      'GRID@other.invalid:PORT/postgres?sslmode=verify-full&sslrootcert=AUTHORITY&hostaddr=127.0.0.1',
      /Connect by a name/,
    ],
    ['GRID@127.0.0.2:PORT/postgres?sslmode=verify-ca&sslrootcert=AUTHORITY', 'tls'],
    ['GRID@127.0.0.2:PORT/postgres?sslmode=verify-full&sslrootcert=AUTHORITY', /Connect by a name/],
    ['GRID@PRIMARY/postgres?sslmode=require&ssl_min_protocol_version=TLSv1.3', 'tls'],
    [
      'GRID@PRIMARY/postgres?sslmode=require&ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=TLSv1.1',
      /TLS versions/,
    ],
    ['GRID@REPLICA/postgres', 'clear replica'],
    ['GRID@REPLICA/postgres?sslmode=require', /offers no TLS/],
    ['GRID@REPLICA/postgres?requiressl=1', /offers no TLS/],
    ['GRID@REPLICA/postgres?sslmode=require&sslnegotiation=direct', /17 or later, with TLS on/],
    ['GRID@SOCKET:PORT/postgres', 'clear'],
    ['secure:PASSWORD@PRIMARY/postgres?sslmode=allow', 'tls'],
    ['secure:PASSWORD@PRIMARY/postgres?sslmode=disable', /pg_hba.conf admits/],
    ['plain:PASSWORD@PRIMARY/postgres', 'clear'],
    ['plain:PASSWORD@PRIMARY/postgres?sslmode=require', /pg_hba.conf admits/],
    ['?host=127.0.0.1&port=PORT&user=secure&password=PASSWORD&dbname=postgres', 'tls'],
    ['secure@PRIMARY/postgres', /asks for a password/],
    ['holder@PRIMARY/postgres', /client certificate/],
    ['GRID@PRIMARY/postgres?channel_binding=require', 'tls'],
    ['GRID@REPLICA/postgres?channel_binding=require', /no channel binding/],
    ['trusted@PRIMARY/postgres?channel_binding=require', /no channel binding/],
    ['unhashed:PASSWORD@PRIMARY/postgres?channel_binding=require', /no channel binding/],
    ['GRID@DOWN,REPLICA,PRIMARY/postgres', 'clear replica'],
    ['GRID@DOWN,REPLICA,PRIMARY/postgres?target_session_attrs=read-write', 'tls'],
    ['GRID@REPLICA,PRIMARY/postgres?target_session_attrs=primary', 'tls'],
    ['GRID@PRIMARY,REPLICA/postgres?target_session_attrs=read-only', 'clear replica'],
    ['GRID@PRIMARY,REPLICA/postgres?target_session_attrs=prefer-standby', 'clear replica'],
    ['GRID@PRIMARY,DOWN/postgres?target_session_attrs=prefer-standby', 'tls'],
    ['GRID@PRIMARY,DOWN/postgres?target_session_attrs=standby', /not standby;.*ENOENT/],
    ['secure:PASSWORD@REPLICA,PRIMARY/postgres', /Check the user and the password/],
  ])('%s does as in psql: %s', (text, outcome) => expectAsPsql(text, outcome));

  test("is filled in from psql's variables and files", async () => {
    const HOME = tempDir();
    await expectAsPsql('GRID@REPLICA/postgres', /offers no TLS/, { HOME, PGSSLMODE: 'require' });
    await expectAsPsql('secure@PRIMARY/postgres', 'tls', { HOME, PGPASSWORD: 'a:b+/' });

    const passwords = join(HOME, '.pgpass');
    writeFileSync(passwords, '#*:*:*:*:no\r\n*:1:*:*:no\r\n127.0.0.1:*:postgres:secure:a\\:b+/\r\n*:*:*:*:no', {
      mode: 0o600,
    });
    await expectAsPsql('secure@PRIMARY/postgres', 'tls', { HOME });
    chmodSync(passwords, 0o644);
    await expectAsPsql('secure@PRIMARY/postgres', /chmod 600/, { HOME });

    mkdirSync(join(HOME, '.postgresql'));
    const put = (file: string, name: string) => copyFileSync(file, join(HOME, '.postgresql', name));
    put(files.stranger, 'root.crt');
    await expectAsPsql('GRID@PRIMARY/postgres?sslmode=require', /sslrootcert=FILE/, { HOME });
    put(files.authority, 'root.crt');
    put(files.holder.cert, 'postgresql.crt');
    put(files.holder.key, 'postgresql.key');
    await expectAsPsql('holder@PRIMARY/postgres?sslmode=verify-full', 'tls', { HOME });
  });

  test('that names an authority never falls back to the clear, though psql would', async () => {
    const env = { HOME: tempDir(), PGSSLMODE: 'prefer' };
    expect(await ours('GRID@PRIMARY/postgres?sslrootcert=STRANGER', env)).toMatch(/sslrootcert=FILE/);
    expect(await ours('GRID@REPLICA/postgres?sslrootcert=AUTHORITY', env)).toMatch(/offers no TLS/);
  });

  test("with sslrootcert=system trusts the system's authorities, and checks the name", async () => {
    const script = `import { connectPostgres } from './connect.ts'; import { readSettings } from './settings.ts';
      for (const url of process.argv.slice(1)) console.log(await connectPostgres(readSettings(url), { role: 'any' })
        .then(({ client }) => client.end().then(() => 'connects'), (error) => error.remedy))`;
    const texts = ['PRIMARY', '127.0.0.2:PORT'].map((host) => `GRID@${host}/postgres?sslrootcert=system`);
    const { stdout } = await run(process.execPath, ['--input-type=module', '-e', script, ...texts.map(urlOf)], {
      cwd: import.meta.dirname,
      env: { HOME: tempDir(), SSL_CERT_FILE: files.authority },
    });
    expect(stdout).toMatch(/^connects\nConnect by a name/);
    expect(await ours(texts[0]!, { HOME: tempDir() })).toMatch(/sslrootcert=FILE/);
  });

  test("serves the coordinator too, which finds a list's primary by itself", async () => {
    const store = await openStore({ dataDir: tempDir(), databaseUrl: urlOf('GRID@DOWN,REPLICA,PRIMARY/postgres') });
    expect((await store.write((db) => sql.raw(report).execute(db))).rows).toEqual([{ how: 'tls' }]);
    await expect(openStore({ dataDir: tempDir(), databaseUrl: urlOf('GRID@REPLICA/postgres') })).rejects.toThrow(
      /is a replica. Name the primary/,
    );
  });
});
