import { readFile, rename, writeFile } from 'node:fs/promises';
import { GridError, newId, newSecret, parseLink } from '@idlegrid/protocol';
import type { Store } from './store/store.ts';
import { findToken, insertToken } from './store/tokens.ts';

/**
 * Keeps the file's link pointing at today's addresses. Where the file holds no working link, it gets a new one:
 * that is the way back in for an admin who has lost or revoked theirs.
 */
export async function ensureAdminLink(
  store: Store,
  file: string,
  linkFor: (secret: string) => string,
  now: number,
): Promise<string> {
  let secret = await readSecret(file);
  if (secret === undefined || (await findToken(store.db, secret, now))?.state !== 'valid') {
    secret = newSecret();
    const token = {
      id: newId(),
      secret,
      role: 'admin' as const,
      name: 'admin',
      pools: [],
      many: false,
      createdAt: now,
      expiresAt: null,
    };
    await store.write((db) => insertToken(db, token));
  }
  const link = linkFor(secret);
  await writeFile(`${file}.new`, `${link}\n`, { mode: 0o600, flush: true });
  await rename(`${file}.new`, file);
  return link;
}

async function readSecret(file: string): Promise<string | undefined> {
  try {
    return parseLink(await readFile(file, 'utf8')).token;
  } catch (error) {
    if (error instanceof GridError || (error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
