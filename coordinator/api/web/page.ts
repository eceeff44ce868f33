// The dashboard's files. They hold no secret, and are read only when a browser asks.
import { readFile } from 'node:fs/promises';
import { sha256 } from '@idlegrid/basics';
import type { Env, Hono } from 'hono';

const folder = new URL(import.meta.url.endsWith('.ts') ? '../../../dist/dashboard/' : 'dashboard/', import.meta.url);

const mediaTypes = {
  'index.html': 'text/html; charset=utf-8',
  'main.js': 'text/javascript; charset=utf-8',
  'main.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
};

const contentSecurityPolicy = [
  ...['default-src', 'base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((name) => `${name} 'none'`),
  ...['script-src', 'style-src', 'img-src', 'connect-src'].map((name) => `${name} 'self'`),
  "require-trusted-types-for 'script'",
].join('; ');

/** For every response. Strict-Transport-Security is left out: it would bind every other port of the host too. */
export const safeHeaders = new Map([
  ['content-security-policy', contentSecurityPolicy],
  ['cache-control', 'no-store'],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['referrer-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['x-frame-options', 'DENY'],
]);

export function servePage<E extends Env>(app: Hono<E>): void {
  for (const [file, mediaType] of Object.entries(mediaTypes)) {
    app.get(file === 'index.html' ? '/' : `/${file}`, async ({ req }) => {
      const content = await readFile(new URL(file, folder));
      const headers = { 'content-type': mediaType, 'cache-control': 'no-cache', etag: `"${sha256(content)}"` };
      const unchanged = req.header('if-none-match') === headers.etag;
      return new Response(unchanged ? null : content, { status: unchanged ? 304 : 200, headers });
    });
  }
}
