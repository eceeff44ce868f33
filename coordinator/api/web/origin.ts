import type { IncomingMessage } from 'node:http';
import { Refusal } from '@idlegrid/protocol';

/**
 * Refuses what a browser sends for another site's page. Sec-Fetch-Site comes first, because it stays right behind
 * a proxy that changes Host. A request with neither header is not from a page.
 */
export function requireOwnOrigin({ headers: { host, origin, 'sec-fetch-site': site } }: IncomingMessage): void {
  const isOwn = site ? site === 'same-origin' || site === 'none' : origin === undefined || origin === `https://${host}`;
  if (!isOwn) throw new Refusal(403, "The coordinator answers no other site's pages. Open its own dashboard.");
}
