import { defaultShare, type TeamTerms } from '@idlegrid/protocol';
import type { Db, Tables } from './tables.ts';

/** A team comes to be with its first link, and stays. */
export async function ensureTeam(db: Db, name: string, createdAt: number): Promise<void> {
  await db
    .insertInto('teams')
    .values({ name, createdAt, share: defaultShare, maxStoredBytes: null })
    .onConflict((conflict) => conflict.column('name').doNothing())
    .execute();
}

export function listTeams(db: Db): Promise<Tables['teams'][]> {
  return db.selectFrom('teams').selectAll().orderBy('name').execute();
}

export async function saveTerms(db: Db, name: string, terms: TeamTerms): Promise<void> {
  await db.updateTable('teams').set(terms).where('name', '=', name).execute();
}
