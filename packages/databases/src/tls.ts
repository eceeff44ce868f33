import tls, { type ConnectionOptions, type SecureContextOptions } from 'node:tls';
import { GridError } from '@idlegrid/basics';
import { systemAuthorities } from '@idlegrid/basics/authorities';

/** PostgreSQL's names, from the weakest to the strongest. MySQL has the same ones, but for `allow`. */
export const tlsModes = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;
export type TlsMode = (typeof tlsModes)[number];

export const tlsVersions = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'] as const;

/** The options of one try at connecting. */
export type Tls = SecureContextOptions & Pick<ConnectionOptions, 'rejectUnauthorized'> & { verifyIdentity: boolean };

export function requiresTls(mode: TlsMode): boolean {
  return tlsModes.indexOf(mode) >= tlsModes.indexOf('require');
}

/** What to try, in order. `false` is a try in the clear. */
export function triesOf(mode: TlsMode, context: SecureContextOptions): (Tls | false)[] {
  if (mode === 'disable') return [false];
  const problem = problemWith(context);
  if (problem)
    throw new GridError(`Cannot use the database's TLS files: ${problem}. Check them, and any key's password.`);
  // Anyone can get a certificate from a public authority, so with those only the name proves anything.
  const secure: Tls =
    mode.startsWith('verify') && !context.ca
      ? { ...context, ca: systemAuthorities(), rejectUnauthorized: true, verifyIdentity: true }
      : { ...context, rejectUnauthorized: Boolean(context.ca), verifyIdentity: mode === 'verify-full' };
  return mode === 'allow' ? [false, secure] : mode === 'prefer' ? [secure, false] : [secure];
}

/** Why these certificates and keys cannot be used, if they cannot. A driver would find out only while it connects. */
function problemWith(context: SecureContextOptions): string | undefined {
  if (context.ca !== undefined && !String(context.ca).includes('CERTIFICATE-----')) {
    return "the authority's file holds no certificate in PEM form";
  }
  if (Boolean(context.cert) !== Boolean(context.key)) return 'a client certificate and its key go together';
  try {
    if (context.key || context.crl) tls.createSecureContext(context);
    return undefined;
  } catch (error) {
    return (error as { reason?: string }).reason ?? 'a certificate or key is malformed';
  }
}

/** For a handshake that failed with this code. `authority` is the parameter that names the authority's file. */
export function tlsRemedy(code: string, authority: string): string | undefined {
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return "Connect by a name that is in the server's certificate.";
  if (/^CERT_(HAS_EXPIRED|NOT_YET_VALID|REVOKED)$/.test(code)) {
    return "Renew the server's certificate, or check this machine's clock.";
  }
  if (/^(ERR_SSL|EPROTO)/.test(code)) return "Check the client's certificate, and the TLS versions of both sides.";
  if (code.includes('CRL')) return 'Give a current revocation list for each authority.';
  if (/CERT|SIGNATURE/.test(code)) return `Name the authority that signed the server's certificate: ${authority}=FILE.`;
  return undefined;
}

export const noTlsRemedy = 'TLS was asked for, so turn it on in the server.';
