import { readFile, writeFile } from 'node:fs/promises';
import { GridError, newId, newSecret } from '@idlegrid/basics';
import { renameWhenFree } from '@idlegrid/basics/held-files';
import { defaultTeam, parseLink } from '@idlegrid/protocol';
import type { Db } from '../store/tables.ts';
import { findToken, insertToken } from '../store/tokens.ts';

/**
 * The secret of the file's link. Where the file holds no working link, this makes a new one:
 * that is the way back in for an admin who has lost or revoked theirs.
 */
export async function ensureAdminToken(transaction: Db, file: string, now: number): Promise<string> {
  const saved = await readSecret(file);
  if (saved !== undefined && (await findToken(transaction, saved, now))?.state === 'valid') return saved;
  const secret = newSecret();
  const token = { id: newId(), secret, name: 'admin', pools: [], many: false, createdAt: now, expiresAt: null };
  await insertToken(transaction, { ...token, role: 'admin', team: defaultTeam });
  return secret;
}

export async function saveAdminLink(file: string, link: string): Promise<void> {
  await writeFile(`${file}.new`, `${link}\n`, { mode: 0o600, flush: true });
  await renameWhenFree(`${file}.new`, file);
}

async function readSecret(file: string): Promise<string | undefined> {
  try {
    return parseLink(await readFile(file, 'utf8')).token;
  } catch (error) {
    if (error instanceof GridError || (error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
