import type { Db } from './tables.ts';

/** A team comes to be with its first link, and stays. */
export async function ensureTeam(db: Db, name: string, createdAt: number): Promise<void> {
  await db
    .insertInto('teams')
    .values({ name, createdAt })
    .onConflict((conflict) => conflict.column('name').doNothing())
    .execute();
}
