import { GridError } from '@idlegrid/basics';

/** A server's URL, decoded. A part that is missing is empty. */
export interface ServerUrl {
  user: string;
  password: string;
  servers: { host: string; port: string }[];
  database: string;
  /** Still encoded: the two kinds of server read a + differently. */
  query: string;
}

const wholeUrl = /^\w+:\/\/(?:([^/?#]*)@)?([^/?#@]*)(\/[^?#@]*)?(?:\?([^#]*))?$/;
const hostAndPort = /^(?:\[([\da-f:.]+)\]|([^:[\]]*))(?::(\d+))?$/i;
const mayHoldAtSign = /^(user|password|host|options|passfile|application_name|ssl\w*)=/;

export function isDatabaseUrl(text: string): boolean {
  return /^((postgres(ql)?|mysql|mariadb):\/\/|sqlite:)/i.test(text);
}

/** sqlite:data.db and sqlite://data.db are relative; sqlite:///srv/data.db and sqlite:///C:/data.db are not. */
export function sqlitePathOf(url: string): string | undefined {
  return /^sqlite:/i.test(url) ? url.replace(/^sqlite:(\/\/(\/(?=[a-z]:))?)?/i, '') : undefined;
}

/** A URL with no user, password or parameters, fit for messages and for storing. */
export function redactUrl(url: string): string {
  if (/^sqlite:/i.test(url)) return url;
  const scheme = /^\w+:\/\//.exec(url)?.[0] ?? '';
  const parts = split(url);
  return scheme + (parts ? parts.hosts + parts.path : '…');
}

export function parseServerUrl(url: string): ServerUrl {
  const parts = split(url);
  if (!parts) {
    throw new GridError(
      'The database URL cannot be read. Write it like postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, ' +
        'and in a password write / as %2F, ? as %3F, # as %23, @ as %40, & as %26 and % as %25.',
    );
  }
  const [user = '', ...password] = parts.login.split(':');
  return {
    user: decodeURIComponent(user),
    password: decodeURIComponent(password.join(':')),
    servers: parts.hosts.split(',').map((each) => {
      const [, address, name, port = ''] = hostAndPort.exec(each)!;
      return { host: address ?? decodeURIComponent(name!), port };
    }),
    database: decodeURIComponent(parts.path.slice(1)),
    query: parts.query,
  };
}

/** Nothing where the URL is malformed, or where what looks like its host may be the start of a password. */
function split(url: string): { login: string; hosts: string; path: string; query: string } | undefined {
  const match = wholeUrl.exec(url);
  if (!match || !isDecodable(url)) return undefined;
  const [, login = '', hosts = '', path = '', query = ''] = match;
  const isPair = (pair: string): boolean => (pair.includes('@') ? mayHoldAtSign : /^$|^[^=]+=/).test(pair);
  const isSound = hosts.split(',').every((each) => hostAndPort.test(each)) && query.split('&').every(isPair);
  return isSound ? { login, hosts, path, query } : undefined;
}

/** A NUL would end the text early on the wire. */
function isDecodable(url: string): boolean {
  try {
    return !decodeURIComponent(url).includes('\0');
  } catch {
    return false;
  }
}
