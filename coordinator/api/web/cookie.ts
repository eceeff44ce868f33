// A sign-in is a secret in two halves. The cookie's half is hidden from scripts. The other, the proof, is kept by the
// page and sent as a header: no other site can add that, and other ports of this host, which get the cookie, lack it.
import type { IncomingHttpHeaders } from 'node:http';
import { sha256 } from '@idlegrid/basics';
import { parse, serialize } from 'hono/utils/cookie';

const cookieName = '__Host-idlegrid';

export function hashOfSignIn(cookie: string, proof: string): string {
  return sha256(`${cookie} ${proof}`);
}

/** The hash of the sign-in that a request presents. */
export function signInOf(headers: IncomingHttpHeaders): string | undefined {
  const cookie = parse(headers.cookie ?? '', cookieName)[cookieName];
  const proof = headers['idlegrid-proof'];
  return cookie && typeof proof === 'string' ? hashOfSignIn(cookie, proof) : undefined;
}

export function formatCookie(value: string, lifeMs: number): string {
  const maxAge = Math.ceil(lifeMs / 1000);
  return serialize(cookieName, value, { httpOnly: true, secure: true, sameSite: 'Strict', path: '/', maxAge });
}
