// Brings stored jobs into memory: the unfinished ones at a start, and an ended workflow for a retry.
import { formatCount } from '@idlegrid/basics';
import { limits, Refusal } from '@idlegrid/protocol';
import { stepLimits, type Steps } from '../common/batch.ts';
import { findJobBySeq, findTasks, listUnfinishedJobs, type StoredJob } from '../store/jobs.ts';
import { listStoppedDescendants, type StoppedJobs } from '../store/reloading.ts';
import { withDescendants, type Job, type Parent } from './job.ts';
import type { JobTable } from './table.ts';

export class Loading {
  readonly #table: JobTable;

  constructor(table: JobTable) {
    this.#table = table;
  }

  /** Parents come first. They include ended ones, where a restart came before all their children had followed. */
  async loadUnfinished(): Promise<Job[]> {
    const { db } = this.#table.batch;
    const stored = new Map((await listUnfinishedJobs(db)).map((job) => [job.seq, job]));
    for (const { parent } of stored.values()) {
      if (parent !== null && !stored.has(parent)) stored.set(parent, (await findJobBySeq(db, parent))!);
    }
    return this.#build(
      [...stored.values()].sort((a, b) => a.seq - b.seq),
      new Map(),
    );
  }

  /** Makes an ended root pending again. That is all that a retry commits at first: a restart goes on from there. */
  async reopenRoot(root: StoredJob, stopped: StoppedJobs): Promise<Job> {
    const refusal = this.#whyNotRetry(root, stopped);
    if (refusal) throw new Refusal(409, `Job ${root.id} cannot be retried: ${refusal}`);
    return (await this.#reopen([root], new Map()))[0]!;
  }

  /** Does the same for the failed and cancelled jobs inside a pending root. */
  async *reopenDescendants(root: Job): Steps {
    const bySeq = new Map(withDescendants(root).map((job) => [job.seq, job]));
    for (let afterSeq = root.seq; ;) {
      const page = await listStoppedDescendants(this.#table.batch.db, root.seq, afterSeq, stepLimits.rows);
      await this.#reopen(page, bySeq);
      if (page.length < stepLimits.rows) return;
      afterSeq = page.at(-1)!.seq;
      yield;
    }
  }

  async #reopen(stored: StoredJob[], bySeq: Map<number, Job>): Promise<Job[]> {
    for (const job of stored) Object.assign(job, { state: 'pending', error: null, endedAt: null, expiresAt: null });
    const jobs = await this.#build(stored, bySeq);
    for (const job of jobs) this.#table.change(job, { paused: job.up?.paused ?? false });
    return jobs;
  }

  async #build(stored: StoredJob[], bySeq: Map<number, Job>): Promise<Job[]> {
    const tasks = await findTasks(this.#table.batch.db, stored);
    return stored.map((each) => {
      const up = bySeq.get(each.parent ?? 0) as Parent | undefined;
      const job = this.#table.build(each, up, 'task' in each ? tasks.get(each.task) : undefined);
      bySeq.set(job.seq, job);
      if (job.endedAt === null) this.#table.add(job);
      else this.#table.leaveParent(job);
      return job;
    });
  }

  #whyNotRetry(root: StoredJob, { count, hasPartialUpload }: StoppedJobs): string | undefined {
    const { byKey, byId } = this.#table;
    if (root.options.retain === 'archive') return 'it is archived, without its input. Submit it again.';
    if (root.state === 'done' && root.rejected === 0) return 'it is done, and no record was rejected.';
    if (root.state === 'done' && root.kind !== 'map') {
      return 'its later steps have used the results as they are. Submit it again.';
    }
    if (root.key !== null && byKey.has(root.key)) return `job ${byKey.get(root.key)!.id} now holds its key.`;
    if (hasPartialUpload) return 'only a part of its input arrived. Submit it again.';
    if (byId.size + count <= limits.unfinishedJobs) return undefined;
    return `the grid holds at most ${formatCount(limits.unfinishedJobs)} unfinished jobs.`;
  }
}
