// Takes submits, all or none. A large one is written over many batches as a draft, which a restart discards.
import { formatCount } from '@idlegrid/basics';
import { limits, Refusal, type Plan, type Submission, type TokenSummary } from '@idlegrid/protocol';
import { LRUCache } from 'lru-cache';
import { stepLimits, type Steps } from '../common/batch.ts';
import { findUsedIds } from '../store/jobs.ts';
import { saveDraft, type Draft } from '../store/reloading.ts';
import { slices } from '../store/slices.ts';
import { signatureOf } from '../store/tokens.ts';
import type { Inputs } from './inputs.ts';
import type { Job } from './job.ts';
import { checkSharedKeys, Keys } from './keys.ts';
import type { Lifecycle } from './lifecycle.ts';
import { JobMaker } from './making.ts';
import { checkBlobs, checkPlans, describeTasks, flatten, originOf, requireDiskSpace, type Origin } from './plans.ts';
import type { JobTable } from './table.ts';

const auditAgainAfterMs = 3_600_000;

export class Submissions {
  readonly #table: JobTable;
  readonly #lifecycle: Lifecycle;
  readonly #inputs: Inputs;
  readonly #keys: Keys;
  /** When each token's submit of some code was last put in the audit log. */
  readonly #auditedMs = new LRUCache<string, number>({ maxSize: 2 ** 20, sizeCalculation: (_ms, key) => key.length });
  /** The ids in the large submit that is under way. There is one at a time. */
  #largeIds: Set<string> | undefined;
  #draft: Draft | undefined;

  constructor(table: JobTable, lifecycle: Lifecycle, inputs: Inputs) {
    this.#table = table;
    this.#lifecycle = lifecycle;
    this.#inputs = inputs;
    this.#keys = new Keys(table);
  }

  /** The jobs that have rows, and do not exist yet. */
  get draft(): Readonly<Draft> | undefined {
    return this.#draft;
  }

  isDraft(seq: number): boolean {
    return this.#draft !== undefined && seq >= this.#draft.firstSeq && seq <= this.#draft.lastSeq;
  }

  /** Gives the id of each plan's job. A submit that is sent again gives the same ids, and adds nothing. */
  async *submit(submission: Submission, token: TokenSummary): Steps<string[]> {
    const all = flatten(submission.plans);
    const ids = all.map(({ id }) => id).filter((id) => id !== undefined);
    const isLarge = all.length > stepLimits.rows;
    const mayClash = (largeIds: Set<string>): boolean =>
      isLarge || all.some(({ key }) => key !== undefined) || ids.some((id) => largeIds.has(id));
    while (this.#largeIds && mayClash(this.#largeIds)) yield;

    if (isLarge) this.#largeIds = new Set();
    try {
      // A small submit that takes one of these ids meanwhile is committed before they are looked up.
      for (const some of isLarge ? slices(ids, 10 * stepLimits.rows) : []) {
        for (const id of some) this.#largeIds!.add(id);
        yield;
      }
      const steps = this.#take(submission, token, ids, all.length);
      for (;;) {
        const step = await steps.next();
        if (step.done) return step.value;
        if (isLarge) yield;
      }
    } finally {
      if (isLarge) this.#largeIds = undefined;
    }
  }

  /** Starts a schedule's plan, or gives the job that holds its key. Refuses where the grid cannot take it now. */
  async fire(plan: Plan, origin: Origin): Promise<Job> {
    const table = this.#table;
    if (this.#largeIds && plan.key !== undefined)
      throw new Refusal(409, 'A submit that is under way may take its key.');
    requireDiskSpace(table.batch.surroundings);
    checkPlans([plan], origin, { room: limits.unfinishedJobs - table.byId.size });
    const holder = await this.#keys.holderFor(plan, origin);
    if (holder) return holder;

    const job = new JobMaker(table, this.#inputs, origin, flatten([plan]).length).add(plan);
    if (job.key !== null) this.#keys.remember(job, plan, origin);
    this.#lifecycle.start(job);
    return job;
  }

  async *#take({ tasks, plans }: Submission, token: TokenSummary, ids: string[], size: number): Steps<string[]> {
    const table = this.#table;
    const { batch } = table;
    const origin = originOf(token.name, tasks, true);
    const used = yield* this.#findUsed(ids);
    const fresh = plans.filter(({ id }) => id === undefined || !used.has(id));
    if (fresh.length === 0) return plans.map(({ id }) => id!);

    checkPlans(fresh, origin, { room: limits.unfinishedJobs - table.byId.size });
    if (used.size > 0 && flatten(fresh).some(({ id }) => id !== undefined && used.has(id))) {
      throw new Refusal(409, 'A job inside this one has an id that is in use.');
    }
    yield;
    checkSharedKeys(fresh, origin);
    const holders = new Map<string, Job>();
    for (const plan of fresh.filter(({ key }) => key !== undefined)) {
      const holder = await this.#keys.holderFor(plan, origin);
      if (holder) holders.set(plan.key!, holder);
    }
    requireDiskSpace(batch.surroundings);
    await checkBlobs(batch.db, tasks);

    const isLarge = size > stepLimits.rows;
    if (isLarge) this.#setDraft({ firstSeq: table.lastSeq + 1, lastSeq: table.lastSeq + size });
    const maker = new JobMaker(table, this.#inputs, origin, size);
    const [answers, roots]: [string[], Job[]] = [[], []];
    let bytes = 0;
    for (const plan of plans) {
      const known = plan.id !== undefined && used.has(plan.id) ? plan : holders.get(plan.key ?? '');
      const place = maker.made.length;
      for (const job of known ? [] : maker.make(plan)) {
        if (!isLarge || (maker.made.length % stepLimits.rows > 0 && (bytes += job.inputBytes) < stepLimits.bytes))
          continue;
        bytes = 0;
        yield;
      }
      const root = maker.made[place];
      answers.push((known ?? root!).id!);
      if (!root) continue;
      roots.push(root);
      if (root.key === null) continue;
      holders.set(root.key, root);
      this.#keys.remember(root, plan, origin);
    }

    if (isLarge) this.#setDraft(undefined);
    for (const job of maker.made) table.add(job);
    if (isLarge) this.#lifecycle.startAll(roots);
    else for (const root of roots) this.#lifecycle.start(root);
    if (roots.length > 0) this.#audit(token, describeTasks(tasks), roots, answers);
    return answers;
  }

  async *#findUsed(ids: string[]): Steps<Set<string>> {
    const { batch } = this.#table;
    const used = new Set<string>();
    const uncommitted = new Set(batch.changes.jobs.values().map(({ id }) => id));
    for (const some of slices(ids, 2 * stepLimits.rows)) {
      const stored = await findUsedIds(batch.db, some);
      for (const id of some) if (stored.has(id) || uncommitted.has(id)) used.add(id);
      yield;
    }
    return used;
  }

  #setDraft(draft: Draft | undefined): void {
    this.#draft = draft;
    this.#table.batch.write((db) => saveDraft(db, draft));
  }

  #audit(token: TokenSummary, code: string, roots: Job[], ids: string[]): void {
    const { batch } = this.#table;
    const who = signatureOf(token);
    // An application may submit calls all day, and the audit log is never cut.
    const isRecent = batch.nowMs - (this.#auditedMs.get(who + code) ?? -Infinity) < auditAgainAfterMs;
    if (isRecent && roots.every(({ kind }) => kind === 'call')) return;
    this.#auditedMs.set(who + code, batch.nowMs);
    const which = ids.length === 1 ? `job ${ids[0]}` : `${formatCount(ids.length)} jobs, from ${ids[0]}`;
    batch.audit(who, 'submit', `${which}: ${code}`);
  }
}
