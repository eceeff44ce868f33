// Reading the blocks and pieces of jobs.
import type { LogEntry } from '@idlegrid/protocol';
import { selectInSlices } from './slices.ts';
import type { StoredJob } from './jobs.ts';
import type { Db, PieceRow, RunRow } from './tables.ts';

type RunTable = 'allBlocks' | 'allPieces';
const pageBytes = 2 ** 20;

/** Where each run of these jobs lies, in order. */
export function listExtents(db: Db, table: 'blocks' | 'pieces', jobs: number[]): Promise<Omit<RunRow, 'data'>[]> {
  return selectInSlices(jobs, (some) =>
    db
      .selectFrom(table)
      .select(['job', 'first', 'count'])
      .where('job', 'in', some)
      .orderBy('job')
      .orderBy('first')
      .execute(),
  );
}

/** The arguments or the results of calls, and the states of iterators: all stand at index 0. */
export function findFirstRuns(db: Db, table: RunTable, jobs: number[], maxBytes = 2 ** 30): Promise<RunRow[]> {
  return selectInSlices(jobs, (some) =>
    db
      .selectFrom(table)
      .select(['job', 'first', 'count', 'data'])
      .where('job', 'in', some)
      .where('first', '=', 0)
      .where((row) => row(row.fn<number>('length', ['data']), '<=', maxBytes))
      .execute(),
  );
}

export function findBlockHolding(db: Db, job: number, index: number): Promise<RunRow | undefined> {
  const blocks = db.selectFrom('allBlocks').selectAll().where('job', '=', job).where('first', '<=', index);
  return blocks.orderBy('first', 'desc').limit(1).executeTakeFirst();
}

/** About a megabyte of the pieces that start at or after an index, and at least one while any is left. */
export async function listPieces(
  db: Db,
  job: number,
  from: number,
  which: 'all' | 'with rejections',
): Promise<PieceRow[]> {
  const pieces = db
    .selectFrom('allPieces')
    .where('job', '=', job)
    .where('first', '>=', from)
    .where('rejected', '>=', which === 'all' ? 0 : 1)
    .orderBy('first');
  const sizes = await pieces
    .select((row) => ['first', row.fn<number>('length', ['data']).as('bytes')])
    .limit(500)
    .execute();
  let bytes = 0;
  const last = sizes.find((piece) => (bytes += piece.bytes) >= pageBytes) ?? sizes.at(-1);
  return last ? pieces.selectAll().where('first', '<=', last.first).execute() : [];
}

/** Every piece from the one that holds an index, or the next after it. */
export async function* readPieces(
  db: Db,
  job: number,
  index: number,
  which: 'all' | 'with rejections',
): AsyncGenerator<PieceRow> {
  const earlier = db.selectFrom('allPieces').select('first').where('job', '=', job).where('first', '<=', index);
  let from = (await earlier.orderBy('first', 'desc').limit(1).executeTakeFirst())?.first ?? index;
  for (;;) {
    const pieces = await listPieces(db, job, from, which);
    if (pieces.length === 0) return;
    yield* pieces;
    from = pieces.at(-1)!.first + 1;
  }
}

export async function deleteBlocks(db: Db, job: number): Promise<void> {
  await db.deleteFrom('blocks').where('job', '=', job).execute();
}

export async function deletePiecesWithRejections(db: Db, job: number): Promise<void> {
  await db.deleteFrom('pieces').where('job', '=', job).where('rejected', '>', 0).execute();
}

export async function findCheckpoint(db: Db, job: number, index: number): Promise<Buffer | undefined> {
  const checkpoint = db.selectFrom('checkpoints').select('data').where('job', '=', job).where('index', '=', index);
  return (await checkpoint.executeTakeFirst())?.data;
}

/** A map or a call has its own entries, and any other job those of its whole workflow. Text is stored as JSON, since PostgreSQL refuses a NUL. */
export async function listLogs(db: Db, job: StoredJob): Promise<LogEntry[]> {
  const entries = db.selectFrom('logs').select(['at', 'agent', 'text']).where('root', '=', job.root).orderBy('offset');
  const isInnerLeaf = job.parent !== null && (job.kind === 'map' || job.kind === 'call');
  const rows = await (isInnerLeaf ? entries.where('job', '=', job.seq) : entries).execute();
  return rows.map((row) => ({ ...row, text: JSON.parse(row.text) as string }));
}

export function listPiecesBy(db: Db, job: number, agent: string): Promise<Omit<PieceRow, 'data' | 'agent' | 'job'>[]> {
  const pieces = db.selectFrom('pieces').select(['first', 'count', 'skipped', 'rejected']);
  return pieces.where('job', '=', job).where('agent', '=', agent).orderBy('first').execute();
}

export async function deletePiecesBy(db: Db, job: number, agent: string): Promise<void> {
  await db.deleteFrom('pieces').where('job', '=', job).where('agent', '=', agent).execute();
}

/** The outcomes that each agent computed for a job, and for a root also those of the jobs inside it. */
export async function countByAgent(db: Db, job: StoredJob): Promise<Map<string, number>> {
  const records = new Map<string, number>();
  for (const table of ['pieces', 'archivedPieces'] as const) {
    const sums = db
      .selectFrom(table)
      .select((row) => ['agent', row.cast<number>(row.fn.sum('count'), 'bigint').as('records')])
      .groupBy('agent');
    const inside = db.selectFrom('allJobs').select('seq').where('root', '=', job.seq).where('parent', 'is not', null);
    for (const row of [
      ...(await sums.where('job', '=', job.seq).execute()),
      ...(await sums.where('job', 'in', inside).execute()),
    ]) {
      records.set(row.agent, (records.get(row.agent) ?? 0) + row.records);
    }
  }
  return records;
}
