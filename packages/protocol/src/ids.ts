import { createHash, randomBytes, randomUUID } from 'node:crypto';

/** Sixteen hex digits, all random: short enough to type, and never mistaken for an option. */
export function newId(): string {
  const uuid = randomUUID(); // Far cheaper than randomBytes, because Node draws its entropy in bulk.
  return uuid.slice(0, 8) + uuid.slice(-8);
}

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}
