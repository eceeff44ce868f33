import { once } from 'node:events';
import type { TLSSocket } from 'node:tls';
import mysql, { type Connection, type ConnectionOptions } from 'mysql2';
import { codeOf, ConnectionError, wordsOf } from '../errors.ts';
import { noTlsRemedy, type Tls, tlsRemedy } from '../tls.ts';
import type { Settings } from './settings.ts';

/** The handshake failed, before any login. */
class NoTls extends ConnectionError {}

const socketOf = (connection: Connection): TLSSocket => (connection as Connection & { stream: TLSSocket }).stream;

export async function connectMysql(settings: Settings, options: ConnectionOptions): Promise<Connection> {
  const [first = false, second] = settings.tries;
  try {
    return await logIn(settings, first, options);
  } catch (error) {
    if (second === undefined || !(error instanceof NoTls)) throw error;
    return logIn(settings, second, options);
  }
}

/** The driver's own destroy() leaves a paused socket open, and a waiting statement unanswered. */
export function disconnect(connection: Connection): void {
  socketOf(connection).destroy();
}

async function logIn({ driver }: Settings, tls: Tls | false, options: ConnectionOptions): Promise<Connection> {
  const connection = mysql.createConnection({
    ...options,
    ...driver,
    connectTimeout: driver.connectTimeout ?? options.connectTimeout,
    ssl: (tls || undefined) as ConnectionOptions['ssl'],
  });
  // The driver gives Node no name for an IP address, so the certificate would be checked against "localhost".
  Object.assign(socketOf(connection), { _host: driver.host });
  // A lost connection also fails the statement that meets it.
  connection.on('error', () => {});
  try {
    await once(connection, 'connect');
    return connection;
  } catch (error) {
    const { authorizationError } = socketOf(connection);
    disconnect(connection);
    if (codeOf(error) === 'HANDSHAKE_NO_SSL_SUPPORT') throw new NoTls('the server offers no TLS', noTlsRemedy);
    if (codeOf(error) !== 'HANDSHAKE_SSL_ERROR') throw error;
    const remedy = tlsRemedy(String(authorizationError ?? 'EPROTO'), 'ssl-ca');
    throw new NoTls(wordsOf(error), remedy ?? "Check the server's certificate.");
  }
}
