// MySQL has no one form of URL. This reads MySQL's own parameters, and the spellings of the common connectors.
import type { SecureContextOptions } from 'node:tls';
import { GridError } from '@idlegrid/basics';
import { Parameters } from '../parameters.ts';
import { requiresTls, type Tls, type TlsMode, tlsModes, tlsVersions, triesOf } from '../tls.ts';
import { parseServerUrl } from '../url.ts';

export interface Settings {
  /** Under the driver's names. */
  driver: {
    host: string;
    port: number;
    socketPath?: string;
    user?: string;
    password?: string;
    database?: string;
    connectTimeout?: number;
    allowPublicKeyRetrieval?: boolean;
    enableCleartextPlugin?: boolean;
  };
  tries: (Tls | false)[];
  /** An offset, like +01:00. */
  timeZone?: string;
}

const synonyms: Record<string, string> = {
  socketpath: 'socket',
  unixsocket: 'socket',
  serversslcert: 'sslca',
  tlsversions: 'tlsversion',
  getserverpublickey: 'allowpublickeyretrieval',
  characterencoding: 'charset',
  sslverifyidentity: 'verifyidentity',
  sslcheckhostname: 'verifyidentity',
  sslverifyservercert: 'verifyidentity',
  verifyservercertificate: 'sslverifycert',
};

/** Case, dashes and underscores make no difference, but in two names that connectors give different meanings. */
function keyOf(name: string): string {
  if (name === 'connect_timeout') return 'seconds to connect';
  if (name === 'sslcert') return 'client or authority';
  const key = name.toLowerCase().replace(/[-_]/g, '');
  return Object.hasOwn(synonyms, key) ? synonyms[key]! : key;
}

/** The mode that each parameter asks for, by its value. */
const modeWords: Record<string, Record<string, TlsMode>> = {
  sslmode: {
    DISABLED: 'disable',
    PREFERRED: 'prefer',
    REQUIRED: 'require',
    VERIFY_CA: 'verify-ca',
    VERIFY_IDENTITY: 'verify-full',
    ...Object.fromEntries(tlsModes.filter((mode) => mode !== 'allow').map((mode) => [mode, mode])),
    None: 'disable',
    VerifyCA: 'verify-ca',
    VerifyFull: 'verify-full',
  },
  sslaccept: { strict: 'verify-full', accept_invalid_certs: 'require' },
  tls: { true: 'verify-full', 'skip-verify': 'require', preferred: 'prefer', false: 'disable' },
};
const modeFlags: Record<string, [whenTrue: TlsMode, whenFalse?: TlsMode]> = {
  usessl: ['require', 'disable'],
  requiressl: ['require'],
  ssldisabled: ['disable'],
  sslverifycert: ['verify-ca'],
  verifyidentity: ['verify-full'],
};

export function readSettings(url: string, env = process.env): Settings {
  const { user, password, servers, database, query } = parseServerUrl(url);
  const port = Number(servers[0]!.port || 3306);
  if (servers.length > 1 || port > 65_535) throw new GridError('A MySQL URL names one host, and a port up to 65535.');
  const given = new Parameters(query.replaceAll('+', '%20'), keyOf);
  const socketPath = given.text('socket');
  // Text always travels as utf8mb4.
  given.oneOf('charset', ['utf8mb4', 'utf8', 'UTF-8']);
  given.oneOf('useunicode', ['true']);
  const timeoutMs = given.duration('connecttimeout', 1);
  const settings: Settings = {
    driver: {
      host: servers[0]!.host || 'localhost',
      port,
      socketPath,
      user: given.text('user') ?? user,
      password: given.text('password') ?? (password || env.MYSQL_PWD),
      database,
      connectTimeout: given.duration('seconds to connect', 1000) ?? timeoutMs,
      allowPublicKeyRetrieval: given.flag('allowpublickeyretrieval'),
      enableCleartextPlugin: given.flag('enablecleartextplugin'),
    },
    tries: readTries(given, socketPath ? 'disable' : 'prefer'),
    timeZone: readTimeZone(given),
  };
  given.refuseTheRest();
  return settings;
}

/** The strongest mode that any parameter asks for wins. */
function readTries(given: Parameters, usualMode: TlsMode): Settings['tries'] {
  const [driverMode, driverContext] = readDriverOption(given);
  const context = { ...readContext(given), ...driverContext };
  const asked = [
    driverMode,
    ...Object.entries(modeWords).map(([key, words]) => given.meaning(key, words)),
    ...Object.entries(modeFlags).map(([key, [whenTrue, whenFalse]]) => {
      const flag = given.flag(key);
      return flag === undefined ? undefined : flag ? whenTrue : whenFalse;
    }),
    Object.values(context).some((value) => value !== undefined) ? 'require' : undefined,
  ];
  const mode = tlsModes.findLast((each) => asked.includes(each)) ?? usualMode;
  if (!asked.includes('disable')) return triesOf(mode, context);
  if (requiresTls(mode))
    throw new GridError('The database URL both asks for TLS and turns it off. Keep one of the two.');
  return [false];
}

function readContext(given: Parameters): SecureContextOptions {
  const [ca, cert, key, either] = ['sslca', 'sslcert', 'sslkey', 'client or authority'].map((name) => given.file(name));
  const listed = given
    .text('tlsversion')
    ?.replace(/[[\] ]/g, '')
    .split(',');
  const versions = tlsVersions.filter((version) => listed?.includes(version));
  if (listed && versions.length < listed.length) throw given.refusal('tlsversion', 'Write it like TLSv1.2,TLSv1.3.');
  // Prisma's sslcert is the authority. With a key beside it, it is the client's certificate, as everywhere else.
  const isClient = Boolean(key ?? ca);
  return {
    ca: isClient ? ca : either,
    cert: cert ?? (isClient ? either : undefined),
    key,
    crl: given.file('sslcrl'),
    minVersion: versions[0],
    maxVersion: versions.at(-1),
  };
}

/** `ssl` is a flag, or the JSON of the options that the mysql2 driver takes. */
function readDriverOption(given: Parameters): [TlsMode?, SecureContextOptions?] {
  const text = given.text('ssl');
  if (text === undefined) return [];
  if (!text.startsWith('{')) return [given.flag('ssl') ? 'verify-full' : 'disable'];
  let options: Partial<Tls>;
  try {
    options = JSON.parse(text) as Partial<Tls>;
  } catch {
    throw given.refusal('ssl', 'It is not JSON. A shell may have removed its quotes: use ssl-mode=VERIFY_IDENTITY.');
  }
  const { rejectUnauthorized, verifyIdentity, ...context } = options;
  const known = ['ca', 'cert', 'key', 'passphrase', 'crl', 'ciphers', 'minVersion', 'maxVersion'];
  const unknown = Object.keys(context).find((key) => !known.includes(key));
  if (unknown) throw given.refusal('ssl', `Idlegrid does not support its option ${unknown}. Remove that.`);
  return [verifyIdentity ? 'verify-full' : rejectUnauthorized === false ? 'require' : 'verify-ca', context];
}

function readTimeZone(given: Parameters): string | undefined {
  // A + that is not encoded arrives as a space.
  const zone = given
    .text('timezone')
    ?.replace(/^ /, '+')
    .replace(/^(Z|UTC)$/i, '+00:00');
  if (zone === undefined || /^[+-]\d\d:\d\d$/.test(zone)) return zone;
  throw given.refusal('timezone', 'Give it UTC, or an offset like +01:00.');
}
