import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { countPassingBytes } from './garbage.ts';

/**
 * Gives `undefined`, and reads no further, once the body is known to be longer than `maxBytes`.
 * Each part is copied into place as it comes, so that none lives long enough to need a full collection.
 */
export function readBody(message: IncomingMessage): Promise<Buffer>;
export function readBody(message: IncomingMessage, maxBytes: number): Promise<Buffer | undefined>;
export async function readBody(message: IncomingMessage, maxBytes = Infinity): Promise<Buffer | undefined> {
  const declaredBytes = Number(message.headers['content-length'] ?? 0);
  if (declaredBytes > maxBytes) return undefined;
  let body = Buffer.allocUnsafe(declaredBytes);
  let bytes = 0;
  return new Promise((resolve, reject) => {
    message.on('data', function add(part: Buffer): void {
      const end = bytes + part.length;
      if (end > maxBytes) {
        message.off('data', add).pause();
        return resolve(undefined);
      }
      if (end > body.length) body = Buffer.concat([body.subarray(0, bytes)], Math.max(end, 2 * bytes));
      bytes += part.copy(body, bytes);
      countPassingBytes(part.length);
    });
    finished(message).then(() => resolve(body.subarray(0, bytes)), reject);
  });
}
