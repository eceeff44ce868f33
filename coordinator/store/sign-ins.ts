import type { TokenSummary } from '@idlegrid/protocol';
import type { Db, Tables } from './tables.ts';
import { findTokenById } from './tokens.ts';

const signInsPerToken = 100;

/** It also clears away those that have expired, and a token's oldest. */
export async function insertSignIn(db: Db, signIn: Tables['signIns'], now: number): Promise<void> {
  const newest = db
    .selectFrom('signIns')
    .select('hash')
    .where('token', '=', signIn.token)
    .orderBy('expiresAt', 'desc')
    .limit(signInsPerToken - 1);
  await db.deleteFrom('signIns').where('expiresAt', '<=', now).execute();
  await db.deleteFrom('signIns').where('token', '=', signIn.token).where('hash', 'not in', newest).execute();
  await db.insertInto('signIns').values(signIn).execute();
}

export async function findSignedInToken(db: Db, hash: string, now: number): Promise<TokenSummary | undefined> {
  const row = await db
    .selectFrom('signIns')
    .select('token')
    .where('hash', '=', hash)
    .where('expiresAt', '>', now)
    .executeTakeFirst();
  return row && findTokenById(db, row.token, now);
}

export async function deleteSignIn(db: Db, hash: string): Promise<void> {
  await db.deleteFrom('signIns').where('hash', '=', hash).execute();
}
