import { createHash, randomBytes, randomUUID } from 'node:crypto';

let run: { prefix: string; next: number } | undefined;

/**
 * Sixteen hex digits: short enough to type, and never mistaken for an option. Ids that are made together count up
 * from a random start. That makes a clash no likelier, and keeps them on a few pages of the database's index.
 */
export function newId(): string {
  if (!run || run.next > 0xffff) {
    const uuid = randomUUID(); // Far cheaper than randomBytes, because Node draws its entropy in bulk.
    run = { prefix: uuid.slice(-12), next: Number.parseInt(uuid.slice(0, 4), 16) };
    queueMicrotask(() => (run = undefined));
  }
  return run.prefix + (run.next++).toString(16).padStart(4, '0');
}

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}
