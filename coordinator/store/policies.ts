import { builtInPolicyText } from '@idlegrid/policy';
import type { PolicyVersion } from '@idlegrid/protocol';
import type { Db } from './tables.ts';

export type StoredPolicy = PolicyVersion & { file: string | null };

const builtIn: StoredPolicy = { version: 0, text: builtInPolicyText, author: 'built in', createdAt: 0, file: null };

export async function findPolicy(db: Db, version: number): Promise<StoredPolicy | undefined> {
  return version === 0
    ? builtIn
    : db.selectFrom('policies').selectAll().where('version', '=', version).executeTakeFirst();
}

export async function findLatestPolicy(db: Db): Promise<StoredPolicy> {
  return (
    (await db.selectFrom('policies').selectAll().orderBy('version', 'desc').limit(1).executeTakeFirst()) ?? builtIn
  );
}

export async function listPolicies(db: Db): Promise<Omit<StoredPolicy, 'text'>[]> {
  const versions = db
    .selectFrom('policies')
    .select(['version', 'author', 'createdAt', 'file'])
    .orderBy('version', 'desc');
  return [...(await versions.limit(1000).execute()), { version: 0, author: builtIn.author, createdAt: 0, file: null }];
}

export async function insertPolicy(db: Db, policy: StoredPolicy): Promise<void> {
  await db.insertInto('policies').values(policy).execute();
}
