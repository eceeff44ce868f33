import { GridError } from '@idlegrid/basics/errors';

export interface Link {
  /** Each is HOST:PORT. */
  addresses: string[];
  /** The SHA-256 of the grid's certificate authority, in base64url. */
  pin: string;
  token: string;
}

export interface Address {
  host: string;
  port: number;
}

export function parseAddress(text: string): Address {
  const match = /^(?:\[([\da-f:.]{2,45})\]|([\w.-]{1,253})):(\d{1,5})$/i.exec(text);
  if (!match || Number(match[3]) > 65_535) {
    throw new GridError(`"${text}" is not an address. Write HOST:PORT, like grid.example.com:7443.`);
  }
  return { host: match[1] ?? match[2]!, port: Number(match[3]) };
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A link avoids ?, & and #, so it needs no quotes in a shell. */
export function formatLink({ addresses, pin, token }: Link): string {
  return `idlegrid://${addresses.join(',')}/${pin}/${token}`;
}

export function parseLink(text: string): Link {
  const match = /^idlegrid:\/\/([^/\s]{1,4000})\/([\w-]{43})\/([\w-]{43})$/.exec(text.trim());
  // The text may be most of a real link, so the message does not repeat it.
  if (!match) {
    throw new GridError(
      'That is not a whole link. Copy all of it: it looks like idlegrid://HOST:PORT/PIN/TOKEN, ' +
        'and "idlegrid token create" prints one.',
    );
  }
  const addresses = match[1]!.split(',');
  for (const address of addresses) parseAddress(address);
  return { addresses, pin: match[2]!, token: match[3]! };
}
