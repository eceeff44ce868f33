import { GridError } from '@idlegrid/basics';

export function isDatabaseUrl(text: string): boolean {
  return /^((postgres(ql)?|mysql|mariadb):\/\/|sqlite:)/i.test(text);
}

/** A URL with no user, password or parameters, fit for messages and a job's name. */
export function redactUrl(url: string): string {
  if (/^sqlite:/i.test(url)) return url;
  const scheme = /^\w+:\/\//.exec(url)?.[0] ?? '';
  const place = serverPlace(url);
  return place === undefined ? `${scheme}…` : scheme + place;
}

export function checkServerUrl(url: string): void {
  if (serverPlace(url) !== undefined) return;
  throw new GridError(
    'The database URL cannot be read. Write it like postgres://USER:PASSWORD@HOST:PORT/DATABASE, ' +
      'and in a password write / as %2F, ? as %3F, # as %23, @ as %40 and % as %25.',
  );
}

/** HOST:PORT/DATABASE. With an @ further on, what looks like the host may be the start of a password. */
function serverPlace(url: string): string | undefined {
  if (/%(?![\da-f]{2})/i.test(url)) return undefined;
  return /^\w+:\/\/(?:[^/?#]*@)?((?:[^/?#@:[\]]*|\[[\da-f:.]+\])(?::\d+)?(?:\/[^?#@]*)?)(?:\?[^#@]*)?$/i.exec(url)?.[1];
}

/** `sqlite:data.db` and `sqlite://data.db` are relative; `sqlite:///srv/data.db` and `sqlite:///C:/data.db` are not. */
export function sqlitePath(url: string): string {
  return url.replace(/^sqlite:(\/\/(\/(?=[a-z]:))?)?/i, '');
}
