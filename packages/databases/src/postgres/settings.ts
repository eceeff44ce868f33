// Reads a URL as libpq does, with its variables and its files. docs/databases.md lists the differences.
import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { Parameters } from '../parameters.ts';
import { requiresTls, type Tls, type TlsMode, tlsModes, tlsVersions, triesOf } from '../tls.ts';
import { parseServerUrl } from '../url.ts';

export interface Server {
  /** A name or an address, or the folder of a Unix socket. */
  host: string;
  /** Where to connect in place of looking `host` up. */
  address?: string;
  port: number;
  tries: (Tls | false)[];
}

const roles = ['any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby'] as const;
export type Role = (typeof roles)[number];

export interface Settings {
  servers: Server[];
  role?: Role;
  user: string;
  password?: string;
  passwordFile: string;
  database: string;
  options: string;
  applicationName: string;
  connectTimeoutMs?: number;
  keepAlive: boolean;
  keepAliveIdleMs: number;
  directTls: boolean;
  channelBinding?: 'disable' | 'prefer' | 'require';
}

/** Those that are not supported are here too, so that they are refused. */
const variables = {
  host: 'PGHOST',
  hostaddr: 'PGHOSTADDR',
  port: 'PGPORT',
  dbname: 'PGDATABASE',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  passfile: 'PGPASSFILE',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  connect_timeout: 'PGCONNECT_TIMEOUT',
  target_session_attrs: 'PGTARGETSESSIONATTRS',
  load_balance_hosts: 'PGLOADBALANCEHOSTS',
  channel_binding: 'PGCHANNELBINDING',
  sslmode: 'PGSSLMODE',
  sslnegotiation: 'PGSSLNEGOTIATION',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslcrl: 'PGSSLCRL',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
  ssl_max_protocol_version: 'PGSSLMAXPROTOCOLVERSION',
  gssencmode: 'PGGSSENCMODE',
  require_auth: 'PGREQUIREAUTH',
  requirepeer: 'PGREQUIREPEER',
  service: 'PGSERVICE',
  sslcertmode: 'PGSSLCERTMODE',
  sslcrldir: 'PGSSLCRLDIR',
};

/** Where the packages of Debian and Red Hat put the socket. */
export const usualSocketFolder = '/var/run/postgresql';
const usualFiles = { sslrootcert: 'root.crt', sslcrl: 'root.crl', sslcert: 'postgresql.crt', sslkey: 'postgresql.key' };

export function readSettings(url: string, env = process.env): Settings {
  const { user, password, servers, database, query } = parseServerUrl(url);
  const given = new Parameters(query);
  const host = servers.map((server) => server.host).join();
  const port = servers.map((server) => server.port).join();
  for (const [key, value] of Object.entries({ user, password, host, port, dbname: database })) {
    given.fallBack(key, value, `the URL's ${key}`);
  }
  const home = env.HOME ?? homedir();
  const onWindows = process.platform === 'win32';
  const folder = onWindows ? join(env.APPDATA ?? home, 'postgresql') : join(home, '.postgresql');

  const urlMode = modeInUrl(given);
  const namesTlsFile = Object.keys(usualFiles).some((key) => given.has(key));
  for (const [key, name] of Object.entries(variables)) given.fallBack(key, env[name], `the variable ${name}`);
  const mode = urlMode ?? defaultMode(given, namesTlsFile || env.PGREQUIRESSL === '1');
  const directTls = given.oneOf('sslnegotiation', ['postgres', 'direct']) === 'direct';
  if (directTls && !requiresTls(mode)) throw given.refusal('sslnegotiation', 'Add sslmode=require or stronger.');

  // These are accepted where they ask for what happens anyway.
  given.oneOf('client_encoding', ['UTF8', 'UTF-8', 'auto']);
  given.oneOf('gssencmode', ['disable', 'prefer']);
  given.oneOf('load_balance_hosts', ['disable']);
  given.oneOf('sslcertmode', ['allow']);
  given.oneOf('sslcompression', ['0']);
  given.oneOf('sslsni', ['1']);
  given.oneOf('uselibpqcompat', ['true']);

  const login = given.text('user') ?? userInfo().username;
  const fallbackName = given.text('fallback_application_name') ?? 'idlegrid';
  const settings: Settings = {
    servers: readServers(given, mode, readTries(given, mode, folder)),
    role: given.oneOf('target_session_attrs', roles),
    user: login,
    password: given.text('password'),
    passwordFile: given.text('passfile') ?? (onWindows ? join(folder, 'pgpass.conf') : join(home, '.pgpass')),
    database: given.text('dbname') ?? login,
    options: [given.text('options'), env.PGTZ && `-c TimeZone=${env.PGTZ}`].filter(Boolean).join(' '),
    applicationName: given.text('application_name') ?? fallbackName,
    connectTimeoutMs: given.duration('connect_timeout', 1000),
    keepAlive: given.flag('keepalives') ?? true,
    keepAliveIdleMs: given.duration('keepalives_idle', 1000) ?? 10_000,
    directTls,
    channelBinding: given.oneOf('channel_binding', ['disable', 'prefer', 'require']),
  };
  given.refuseTheRest();
  return settings;
}

/** `ssl=true` and `requiressl=1` are other spellings of `sslmode=require`. */
function modeInUrl(given: Parameters): TlsMode | undefined {
  const mode = given.oneOf('sslmode', tlsModes);
  const [ssl, required] = [given.flag('ssl'), given.flag('requiressl')];
  if (!ssl && !required) return mode ?? (ssl === false ? 'disable' : undefined);
  if (mode && !requiresTls(mode)) throw given.refusal('sslmode', 'Another parameter asks for TLS. Keep one of them.');
  return mode ?? defaultMode(given, true);
}

function defaultMode(given: Parameters, asksForTls: boolean): TlsMode {
  const mode = given.oneOf('sslmode', tlsModes) ?? (given.text('sslrootcert') === 'system' ? 'verify-full' : 'prefer');
  return asksForTls && !requiresTls(mode) ? 'require' : mode;
}

function readTries(given: Parameters, mode: TlsMode, folder: string): Server['tries'] {
  const trustsSystem = given.text('sslrootcert') === 'system';
  if (trustsSystem && mode !== 'verify-full') throw given.refusal('sslrootcert', '"system" needs sslmode=verify-full.');
  function file(key: keyof typeof usualFiles): string | undefined {
    const path = join(folder, usualFiles[key]);
    if (existsSync(path)) given.fallBack(key, path, `the file ${path}`);
    return given.text(key) && mode !== 'disable' ? given.file(key) : undefined;
  }
  const [cert, key, crl] = [file('sslcert'), file('sslkey'), file('sslcrl')];
  return triesOf(mode, {
    ca: trustsSystem ? undefined : file('sslrootcert'),
    cert,
    key: cert && key,
    crl,
    passphrase: given.text('sslpassword'),
    minVersion: given.oneOf('ssl_min_protocol_version', tlsVersions),
    maxVersion: given.oneOf('ssl_max_protocol_version', tlsVersions),
  });
}

function readServers(given: Parameters, mode: TlsMode, tries: Server['tries']): Server[] {
  const [names, addresses, ports = ['']] = ['host', 'hostaddr', 'port'].map((key) => given.text(key)?.split(','));
  const hosts = names ?? addresses ?? [''];
  if (addresses && addresses.length !== hosts.length) throw given.refusal('hostaddr', 'Give one for each host.');
  if (ports.length > 1 && ports.length !== hosts.length) throw given.refusal('port', 'Give one, or one for each host.');
  return hosts.map((name, index) => {
    const port = Number((ports[index] ?? ports[0]) || 5432);
    if (!Number.isInteger(port) || port < 1 || port > 65_535) throw given.refusal('port', 'Give 1 to 65535.');
    const address = addresses?.[index] || undefined;
    const hasSocket = !requiresTls(mode) && existsSync(join(usualSocketFolder, `.s.PGSQL.${port}`));
    const host = name || address || (hasSocket ? usualSocketFolder : 'localhost');
    if (address || !isAbsolute(host)) return { host, address, port, tries };
    if (!requiresTls(mode)) return { host, port, tries: [false] };
    throw new GridError(
      'TLS was asked for, and PostgreSQL has none on a Unix socket. Name a host, or use sslmode=disable.',
    );
  });
}
