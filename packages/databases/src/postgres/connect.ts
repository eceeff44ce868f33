import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import pg from 'pg';
import { codeOf, ConnectionError, remedyFor, wordsOf } from '../errors.ts';
import { noTlsRemedy, type Tls, tlsRemedy } from '../tls.ts';
import { passwordFromFile } from './password-file.ts';
import type { Role, Server, Settings } from './settings.ts';

export interface Caller {
  /** Each applies where the settings have none. */
  role: Role;
  connectTimeoutMs: number;
  queryTimeoutMs?: number;
}

/** The server would not take this try, and may take one with or without TLS in its place. */
class TryRefused extends ConnectionError {}
class NoTls extends TryRefused {}
/** The next server of a list may do. */
class Unsuitable extends ConnectionError {}

/** Connects to the first server that answers and has the role. */
export async function connectPostgres(
  settings: Settings,
  caller: Caller,
): Promise<{ client: pg.Client; server: Server }> {
  const role = settings.role ?? caller.role;
  const failures = new Map<Server, unknown>();
  for (const wanted of role === 'prefer-standby' ? (['standby', 'any'] as const) : [role]) {
    for (const server of settings.servers) {
      let client: pg.Client | undefined;
      try {
        client = await logIn(settings, server, caller);
        await checkRole(client, wanted);
        return { client, server };
      } catch (error) {
        void client?.end();
        if (isFinal(error)) throw error;
        failures.set(server, error);
      }
    }
  }
  if (failures.size === 1) throw [...failures.values()][0];
  throw new ConnectionError(
    [...failures].map(([{ host, port }, error]) => `${host}:${port}: ${wordsOf(error)}`).join('; '),
    [...failures.values()].map(remedyFor).find(Boolean) ?? 'Check the URL, and that one of them is running.',
  );
}

/** As in libpq, a server that refuses the login ends the search. One that is down, or starting, does not. */
function isFinal(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return error.code !== '57P03';
  return error instanceof ConnectionError && !(error instanceof Unsuitable);
}

async function logIn(settings: Settings, server: Server, caller: Caller): Promise<pg.Client> {
  const refusals: TryRefused[] = [];
  for (const tls of server.tries) {
    try {
      return await tryLogIn(settings, server, tls, caller);
    } catch (error) {
      if (!(error instanceof TryRefused)) throw error;
      refusals.push(error);
    }
  }
  throw refusals.find((refusal) => !(refusal instanceof NoTls)) ?? refusals[0];
}

async function tryLogIn(settings: Settings, server: Server, tls: Tls | false, caller: Caller): Promise<pg.Client> {
  const mustBind = settings.channelBinding === 'require';
  const unbound = new ConnectionError(
    'the server offers no channel binding',
    'channel_binding=require needs TLS and a SCRAM password.',
  );
  const heard = { noTls: false, binding: false, proof: false };
  const config: pg.ClientConfig & { sslnegotiation: string } = {
    host: server.address ?? server.host,
    port: server.port,
    user: settings.user,
    database: settings.database,
    password() {
      if (mustBind && !heard.binding) throw unbound;
      return settings.password ?? passwordFromFile(settings, server);
    },
    ssl: tls && {
      ...tls,
      servername: isIP(server.host) ? undefined : server.host,
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        tls.verifyIdentity ? checkServerIdentity(server.host, certificate) : undefined,
    },
    sslnegotiation: settings.directTls ? 'direct' : 'postgres',
    enableChannelBinding: tls && (mustBind || settings.channelBinding === 'prefer'),
    options: settings.options,
    application_name: settings.applicationName,
    connectionTimeoutMillis: settings.connectTimeoutMs ?? caller.connectTimeoutMs,
    query_timeout: caller.queryTimeoutMs,
    keepAlive: settings.keepAlive,
    keepAliveInitialDelayMillis: settings.keepAliveIdleMs,
  };
  const client = new pg.Client(config);
  // A lost connection also fails the query that meets it.
  client.on('error', () => {});
  const { connection } = client;
  // A server answers a request for TLS with S or N.
  if (tls && !settings.directTls) connection.stream.once('data', (data) => (heard.noTls = String(data) === 'N'));
  connection.on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
    heard.binding = tls && mechanisms.includes('SCRAM-SHA-256-PLUS');
  });
  connection.on('authenticationSASLFinal', () => (heard.proof = true));
  try {
    await client.connect();
    if (mustBind && !heard.proof) throw unbound;
    return client;
  } catch (error) {
    connection.stream.destroy();
    if (heard.noTls) throw new NoTls('the server offers no TLS', noTlsRemedy);
    if (settings.directTls && codeOf(error) === 'ECONNRESET') {
      throw new Unsuitable(wordsOf(error), 'sslnegotiation=direct needs PostgreSQL 17 or later, with TLS on.');
    }
    const remedy = codeOf(error) === '28000' ? remedyFor(error) : tlsRemedy(codeOf(error), 'sslrootcert');
    throw remedy ? new TryRefused(wordsOf(error), remedy) : error;
  }
}

async function checkRole(client: pg.Client, role: Exclude<Role, 'prefer-standby'>): Promise<void> {
  if (role === 'any') return;
  const { rows } = await client.query<{ standby: boolean; readonly: boolean }>(
    `select pg_is_in_recovery() as standby, current_setting('transaction_read_only')::boolean as readonly`,
  );
  const { standby, readonly } = rows[0]!;
  if ({ 'read-write': !readonly, 'read-only': readonly, primary: !standby, standby }[role]) return;
  if (role === 'read-only' || role === 'standby') {
    throw new Unsuitable(`the server is not ${role}`, 'Name a replica, or change target_session_attrs.');
  }
  throw standby
    ? new Unsuitable('the server is a replica', 'Name the primary server.')
    : new Unsuitable('the session is read-only', 'Turn off default_transaction_read_only for this user.');
}
