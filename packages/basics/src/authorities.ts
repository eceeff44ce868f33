import tls from 'node:tls';

/** Node's certificate authorities and this machine's own, such as its company's. Before 22.15, Node has only its list. */
export function systemAuthorities(): string[] | undefined {
  if (!('getCACertificates' in tls)) return undefined;
  return [...new Set([...tls.getCACertificates('default'), ...tls.getCACertificates('system')])];
}
