import { defaultShare, markIn, markOf, type TeamTerms } from '@idlegrid/protocol';
import { rootWindows } from './finding.ts';
import { nextTurn } from './pages.ts';
import { ownBytes } from './sizes.ts';
import type { Db, Tables } from './tables.ts';

const hashesPerPage = 2000;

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

export async function hasTeam(db: Db, name: string): Promise<boolean> {
  return (await db.selectFrom('teams').select('name').where('name', '=', name).execute()).length > 0;
}

export async function saveTerms(db: Db, name: string, terms: TeamTerms): Promise<void> {
  await db.updateTable('teams').set(terms).where('name', '=', name).execute();
}

/** The bytes of each team's jobs, code and toolkits. It reads a page at a time. */
export async function sumStoredByTeam(db: Db): Promise<Map<string, number>> {
  const sums = new Map<string, number>();
  const add = (team: string, bytes: unknown): void => void sums.set(team, (sums.get(team) ?? 0) + Number(bytes));
  for await (const window of rootWindows(db)) {
    const roots = db.selectFrom('jobs').where(window).groupBy('team');
    for (const { team, bytes } of await roots.select(({ fn }) => ['team', fn.sum(ownBytes).as('bytes')]).execute())
      add(team, bytes);
  }
  const teamOfMark = new Map((await listTeams(db)).map(({ name }) => [markOf(name), name]));
  for (const table of ['blobs', 'toolkits'] as const) {
    const contents = db.selectFrom(table).select(['hash', 'bytes']).orderBy('hash').limit(hashesPerPage);
    for (let page = await contents.execute(); page.length > 0; await nextTurn()) {
      for (const { hash, bytes } of page) add(teamOfMark.get(markIn(hash)) ?? '', bytes);
      page = await contents.where('hash', '>', page.at(-1)!.hash).execute();
    }
  }
  return sums;
}
