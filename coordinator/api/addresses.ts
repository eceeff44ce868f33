import type { IncomingMessage } from 'node:http';
import { hostname, networkInterfaces } from 'node:os';
import { formatAddress, type Address } from '@idlegrid/protocol';

export function isEveryInterface(host: string): boolean {
  return host === '0.0.0.0' || host === '::';
}

/** The addresses for links, where the admin has named none. The name comes first, because it outlasts a DHCP lease. */
export function guessAddresses({ host, port }: Address): string[] {
  if (!isEveryInterface(host)) return [formatAddress({ host, port })];
  const outward = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, internal }) => family === 'IPv4' && !internal)
    .map(({ address }) => address);
  const hosts = outward.length === 0 ? ['127.0.0.1'] : [hostname(), ...outward.slice(0, 3)];
  return hosts.map((each) => formatAddress({ host: each, port }));
}

/** A socket that listens on both kinds of address writes an IPv4 peer's as ::ffff:10.0.0.7. */
export function peerOf({ socket }: IncomingMessage): string {
  return socket.remoteAddress?.replace(/^::ffff:(?=\d+\.)/, '') ?? 'an unknown address';
}
