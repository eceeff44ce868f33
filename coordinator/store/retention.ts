// Deleting and archiving ended workflows. Each function does one small step and says whether it found work,
// so that no transaction is long, and a crash between two steps only postpones the rest.
import { blobsOf, type Task } from '@idlegrid/protocol';
import { sql } from 'kysely';
import { listSchedules } from './schedules.ts';
import type { Db } from './tables.ts';

const jobsAtOnce = 500;
const runsAtOnce = 200;

type Root = { seq: number; id: string };

/** Hides these roots at once. `purgeStep` removes the rest of their rows. */
export async function deleteRoots(db: Db, roots: Root[], at: number): Promise<void> {
  if (roots.length === 0) return;
  const seqs = roots.map(({ seq }) => seq);
  for (const table of ['jobs', 'archivedJobs'] as const) await db.deleteFrom(table).where('seq', 'in', seqs).execute();
  await db
    .insertInto('deletions')
    .values(roots.map(({ seq, id }) => ({ seq, id, purged: 0, at })))
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function expireStep(db: Db, now: number): Promise<boolean> {
  const expired = db.selectFrom('jobs').select(['seq', 'id', 'options']).where('expiresAt', '<=', now);
  const roots = await expired.limit(jobsAtOnce).execute();
  const { archive = [], remove = [] } = Object.groupBy(roots, ({ options }) =>
    (JSON.parse(options) as { retain: unknown }).retain === 'archive' ? 'archive' : 'remove',
  );
  await deleteRoots(db, remove, now);
  if (archive.length > 0)
    await archiveStep(
      db,
      archive.map(({ seq }) => seq),
    );
  return roots.length > 0;
}

async function someDescendants(db: Db, table: 'jobs' | 'allJobs', roots: number[]): Promise<number[]> {
  const descendants = db
    .selectFrom(table)
    .select(['root', 'seq'])
    .where('root', 'in', roots)
    .where('parent', 'is not', null);
  // Without an order, PostgreSQL looks for a large workflow's jobs by reading the table from its start.
  return (await descendants.orderBy('root').orderBy('seq').limit(jobsAtOnce).execute()).map(({ seq }) => seq);
}

/** Deletes some of these jobs' runs, first copying those that `copy` picks. Says whether there may be more. */
async function removeRuns(
  db: Db,
  table: 'blocks' | 'pieces' | 'archivedBlocks' | 'archivedPieces',
  jobs: number[],
  copy?: { to: string; jobs: number[] },
): Promise<boolean> {
  const some = db.selectFrom(table).select(['job', 'first']).where('job', 'in', jobs).orderBy('job').orderBy('first');
  const chosen = sql<boolean>`(job, first) in ${some.limit(runsAtOnce)}`;
  if (copy && copy.jobs.length > 0) {
    const copied = db.selectFrom(table).selectAll().where(chosen).where('job', 'in', copy.jobs);
    await sql`insert into ${sql.table(copy.to)} select * from ${copied} as copied`.execute(db);
  }
  const { numDeletedRows } = await db.deleteFrom(table).where(chosen).executeTakeFirst();
  return numDeletedRows === BigInt(runsAtOnce);
}

async function archiveStep(db: Db, roots: number[]): Promise<void> {
  const descendants = await someDescendants(db, 'jobs', roots);
  const seqs = descendants.length > 0 ? descendants : roots;
  const jobs = db.selectFrom('jobs').where('seq', 'in', seqs);
  // Input is dropped, except where it is still read: rejections quote it, and an iterator's result lies there.
  const quoted = await jobs
    .select('seq')
    .where((job) => job.or([job('rejected', '>', 0), job('kind', '=', 'iterator')]))
    .execute();
  if (await removeRuns(db, 'blocks', seqs, { to: 'archivedBlocks', jobs: quoted.map(({ seq }) => seq) })) return;
  if (await removeRuns(db, 'pieces', seqs, { to: 'archivedPieces', jobs: seqs })) return;
  await db.insertInto('archivedJobs').expression(jobs.selectAll()).execute();
  await db.deleteFrom('jobs').where('seq', 'in', seqs).execute();
}

export async function purgeStep(db: Db): Promise<boolean> {
  const deletions = await db.selectFrom('deletions').select('seq').where('purged', '=', 0).limit(jobsAtOnce).execute();
  const roots = deletions.map(({ seq }) => seq);
  if (roots.length === 0) return false;
  const descendants = await someDescendants(db, 'allJobs', roots);
  const seqs = descendants.length > 0 ? descendants : roots;
  for (const table of ['blocks', 'pieces', 'archivedBlocks', 'archivedPieces'] as const) {
    if (await removeRuns(db, table, seqs)) return true;
  }
  for (const table of ['jobs', 'archivedJobs'] as const) await db.deleteFrom(table).where('seq', 'in', seqs).execute();
  await db.deleteFrom('checks').where('job', 'in', seqs).execute();
  await db.deleteFrom('logs').where('root', 'in', seqs).execute();
  await db.updateTable('deletions').set({ purged: 1 }).where('seq', 'in', seqs).execute();
  return true;
}

export async function forgetDeletions(db: Db, before: number): Promise<void> {
  await db.deleteFrom('deletions').where('purged', '=', 1).where('at', '<', before).execute();
}

/** An archived job never runs again, so it keeps no task alive. */
export async function deleteUnusedTasks(db: Db): Promise<void> {
  const used = db.selectFrom('jobs').select('task').distinct().where('task', 'is not', null);
  await db.deleteFrom('tasks').where('hash', 'not in', used.$castTo<{ task: string }>()).execute();
}

/** Deletes one blob that no task or schedule needs, and that nobody has asked about since the given time. */
export async function deleteUnusedBlobStep(db: Db, unusedSince: number): Promise<boolean> {
  const stored = await db.selectFrom('tasks').select('definition').execute();
  const tasks = [
    ...stored.map(({ definition }) => JSON.parse(definition) as Task),
    ...(await listSchedules(db)).flatMap(({ definition }) => definition.tasks),
  ];
  const needed = new Set(tasks.flatMap(blobsOf).map(({ hash }) => hash));
  const old = await db.selectFrom('blobs').select('hash').where('usedAt', '<', unusedSince).execute();
  const unused = old.find(({ hash }) => !needed.has(hash));
  if (!unused) return false;
  for (const table of ['blobs', 'blobParts'] as const)
    await db.deleteFrom(table).where('hash', '=', unused.hash).execute();
  return true;
}
