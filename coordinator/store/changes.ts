// What one batch of events changed. It is written in one transaction, with one statement for each kind of row.
import type { JobOptions, Task } from '@idlegrid/protocol';
import { encodeAgent, type StoredAgent } from './agents.ts';
import { toJson, type StoredJob } from './jobs.ts';
import { slices } from './slices.ts';
import type {
  AuditRow,
  CheckpointRow,
  CheckRow,
  Db,
  HistoryRow,
  JobRow,
  LeaseRow,
  LogRow,
  PieceRow,
  RunRow,
  Tables,
} from './tables.ts';

export class Changes {
  /** Statements of their own for rare changes. They run first, in order. */
  readonly statements: ((transaction: Db) => Promise<unknown>)[] = [];
  readonly agents = new Set<StoredAgent>();
  readonly tasks = new Map<string, Task>();
  readonly jobs = new Set<StoredJob>();
  /** A job's block 0 may be replaced: it holds an iterator's state. */
  readonly blocks = new Map<string, RunRow>();
  readonly pieces: PieceRow[] = [];
  /** In these three, null deletes the row. */
  readonly leases = new Map<string, LeaseRow | null>();
  readonly histories = new Map<string, HistoryRow | null>();
  readonly checks = new Map<string, CheckRow | null>();
  readonly checkpoints = new Map<string, CheckpointRow>();
  readonly logs: LogRow[] = [];
  readonly audit: AuditRow[] = [];

  get isEmpty(): boolean {
    const kinds = Object.values(this) as (unknown[] | { size: number })[];
    return kinds.every((rows) => ('size' in rows ? rows.size : rows.length) === 0);
  }

  async writeTo(db: Db): Promise<void> {
    for (const statement of this.statements) await statement(db);
    await upsert(db, 'agents', ['id'], [...this.agents].map(encodeAgent));
    const tasks = [...this.tasks].map(([hash, task]) => ({ hash, definition: JSON.stringify(task) }));
    await upsert(db, 'tasks', ['hash'], tasks);
    await upsert(db, 'jobs', ['seq'], [...this.jobs].map(encodeJob), ['id', 'root', 'parent']);
    await upsert(db, 'blocks', ['job', 'first'], [...this.blocks.values()]);
    for (const rows of slices(this.pieces)) await db.insertInto('pieces').values(rows).execute();
    await upsert(db, 'leases', ['id'], kept(this.leases));
    for (const ids of slices(deleted(this.leases))) await db.deleteFrom('leases').where('id', 'in', ids).execute();
    await upsert(db, 'histories', ['job', 'index'], kept(this.histories));
    await upsert(db, 'checkpoints', ['job', 'index'], [...this.checkpoints.values()]);
    await deletePlaces(db, 'histories', 'index', deleted(this.histories));
    await deletePlaces(db, 'checkpoints', 'index', deleted(this.histories));
    await upsert(db, 'checks', ['job', 'first'], kept(this.checks));
    await deletePlaces(db, 'checks', 'first', deleted(this.checks));
    for (const rows of slices(this.audit)) await db.insertInto('audit').values(rows).execute();
    for (const rows of slices(this.logs)) await db.insertInto('logs').values(rows).execute();
  }
}

/** The key of a block, history, check or checkpoint in the maps above. */
export function placeOf(job: number, index: number): string {
  return `${job}:${index}`;
}

const kept = <Row>(rows: Map<string, Row | null>): Row[] => [...rows.values()].filter((row) => row !== null);
const deleted = (rows: Map<string, unknown>): string[] => [...rows.keys()].filter((key) => rows.get(key) === null);

/** Leaving `fixed` columns out of an update spares their indexes. */
async function upsert<Table extends keyof Tables>(
  db: Db,
  table: Table,
  key: (keyof Tables[Table] & string)[],
  rows: Tables[Table][],
  fixed: (keyof Tables[Table] & string)[] = [],
): Promise<void> {
  const untyped = db.withTables<Record<string, Record<string, unknown>>>();
  const unchanged: string[] = [...key, ...fixed];
  for (const some of slices(rows)) {
    const changing = Object.keys(some[0]!).filter((column) => !unchanged.includes(column));
    await untyped
      .insertInto(table as string)
      .values(some as Record<string, unknown>[])
      .onConflict((conflict) =>
        conflict
          .columns(key)
          .doUpdateSet((row) => Object.fromEntries(changing.map((column) => [column, row.ref(`excluded.${column}`)]))),
      )
      .execute();
  }
}

async function deletePlaces(
  db: Db,
  table: 'histories' | 'checkpoints' | 'checks',
  column: 'index' | 'first',
  places: string[],
): Promise<void> {
  const pairs = places.map((place) => place.split(':').map(Number) as [number, number]);
  for (const [job, ofJob] of Map.groupBy(pairs, ([seq]) => seq)) {
    for (const indexes of slices(ofJob.map(([, index]) => index))) {
      await db.deleteFrom(table).where('job', '=', job).where(column, 'in', indexes).execute();
    }
  }
}

const optionsTexts = new WeakMap<JobOptions, string>();

/** Jobs that are submitted together share one options object, so its text is made once. */
export function optionsText(options: JobOptions): string {
  return optionsTexts.getOrInsertComputed(options, () => JSON.stringify(options));
}

function encodeJob(job: StoredJob): JobRow {
  return {
    seq: job.seq,
    id: job.id,
    root: job.root,
    parent: job.parent,
    previous: job.previous,
    kind: job.kind,
    state: job.state,
    paused: job.paused ? 1 : 0,
    name: job.name,
    key: job.key,
    submitter: job.submitter,
    task: job.task,
    options: optionsText(job.options),
    delayMs: job.delayMs,
    notBefore: job.notBefore,
    input: toJson(job.input),
    inputBytes: job.inputBytes,
    iteration: toJson(job.iteration),
    verification: toJson(job.verification),
    total: job.total,
    results: job.results,
    skipped: job.skipped,
    rejected: job.rejected,
    openInputs: job.openInputs,
    logBytes: job.logBytes,
    error: toJson(job.error),
    createdAt: job.createdAt,
    endedAt: job.endedAt,
    expiresAt: job.expiresAt,
  };
}
