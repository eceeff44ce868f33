// Once all has ended: works out what each job should have given, and compares.
import { defaultMaxRejects, type Plan } from '@idlegrid/protocol';
import { readOptions } from '../../coordinator/store/job-options.ts';
import { findJobBySeq } from '../../coordinator/store/jobs.ts';
import { resultOf } from '../../coordinator/jobs/index.ts';
import { outvotedIn, type Stored } from './audit.ts';
import { schedule, type Authors } from './authors.ts';
import type { Office } from './office.ts';
import { fateOf, isPoison, type Behaviour, type Quirk } from './tasks.ts';
import type { World } from './world.ts';

/** A job's result, and the records that a map after it would get. */
interface Value {
  json: string;
  records: string[];
  isMap?: boolean;
}

export class Verdict {
  readonly #world: World;
  readonly #office: Office;
  readonly #authors: Authors;
  readonly #jobs: Stored[];
  /** The param of each version, by its root and its number. */
  readonly #mends = new Map<string, string>();

  constructor(world: World, office: Office, authors: Authors, jobs: Stored[]) {
    [this.#world, this.#office, this.#authors, this.#jobs] = [world, office, authors, jobs];
  }

  async check(): Promise<void> {
    const { db } = this.#office.server.store;
    for (const { root, number, change } of await db.selectFrom('amendments').selectAll().execute())
      this.#mends.set(`${root} ${number}`, JSON.parse(change).task.params.mend);
    for (const root of this.#jobs.filter(({ parent }) => parent === null)) {
      const plan = this.#authors.plans.get(root.id) ?? this.#authors.plans.get(root.name)!;
      const { json } = this.#judge(root, plan, undefined);
      this.#world.note(`job ${root.state}`);
      if (root.state !== 'done') continue;
      const result = await resultOf(db, (await findJobBySeq(db, root.seq))!);
      if (result.json !== json) this.#fail(root, `gives ${result.json}, not ${json}`);
    }
    const firings = this.#jobs.filter(({ name }) => name === schedule.name);
    const periods = new Set(firings.map(({ createdAt }) => Math.floor(createdAt / 1000 / schedule.everySeconds)));
    if (periods.size < firings.length) this.#world.fail('A schedule fired twice for one time.');
    const saved = new Set(this.#office.server.saved.map(({ job }) => job));
    for (const job of this.#authors.writesOutput ? firings : [])
      if (job.state === 'done' && !saved.has(job.id)) this.#fail(job, 'is done, and its output was never written');
  }

  #judge(job: Stored, plan: Plan, previous: Value | undefined): Value {
    const children = this.#jobs.filter(({ parent }) => parent === job.seq);
    const task = 'task' in plan ? this.#world.tasks.get(plan.task as string)! : undefined;
    const plans = 'jobs' in plan ? plan.jobs : (task!.steps?.flat() ?? []);
    if (children.length > plans.length || (job.state === 'done' && children.length < plans.length))
      this.#fail(job, `has ${children.length} children, not ${plans.length}`);
    const records = this.#recordsOf(job, plan, previous);
    this.#judgeEnding(job, task, children, records);
    this.#judgeDelay(job);
    this.#judgeCounts(job, children);

    const values = children.slice(0, plans.length).map((child, place) => {
      const value = this.#judge(child, plans[place]!, plan.kind === 'iterator' ? undefined : previous);
      if (plan.kind === 'chain') previous = value;
      return value;
    });
    switch (plan.kind) {
      case 'chain':
        return previous ?? { json: 'null', records: [] };
      case 'group': {
        const texts = values.map(({ json }) => json);
        const onlyMaps = values.every(({ isMap }) => isMap);
        return { json: `[${texts.join(',')}]`, records: onlyMaps ? values.flatMap(({ records }) => records) : texts };
      }
      case 'iterator':
        return { json: String(task!.steps!.length), records: [] };
      case 'call':
        return { json: this.#judgeRecords(job, task!, records)[0] ?? 'null', records: [] };
      case 'map': {
        const results = this.#judgeRecords(job, task!, records);
        const json = JSON.stringify({
          job: job.id,
          results: results.length,
          skipped: job.skipped,
          rejected: job.rejected,
        });
        return { json, records: results, isMap: true };
      }
    }
  }

  #recordsOf(job: Stored, plan: Plan, previous: Value | undefined): string[] {
    if (plan.kind === 'call') return [`[${[...plan.args, ...(previous ? [previous.json] : [])].join(',')}]`];
    if (plan.kind !== 'map') return [];
    return plan.input.from === 'list'
      ? plan.input.records
      : (this.#authors.planner.uploads.get(job.id) ?? previous!.records);
  }

  /** Gives the results. */
  #judgeRecords(job: Stored, task: Behaviour, records: string[]): string[] {
    const isDone = job.state === 'done';
    if (isDone && (job.outcomes.size !== records.length || job.total !== records.length))
      this.#fail(job, `is done with ${job.outcomes.size} outcomes for ${records.length} records`);
    for (const { name } of outvotedIn(job)) {
      this.#world.note('wrong PC found');
      if (this.#office.pcs.find((pc) => pc.name === name)!.defect !== 'miscalculates')
        this.#fail(job, `blames ${name}`);
    }
    return records.flatMap((json, index) => {
      const line = job.outcomes.get(index);
      const version = job.versions.get(index);
      if (version) this.#world.note('record of a mended task');
      const fate = fateOf(task, json, this.#mends.get(`${job.root} ${version}`));
      if (line?.startsWith('!')) {
        this.#world.note('record rejected');
        if (!isAtFault(job, fate.quirk)) this.#fail(job, `rejected the good record ${index}`);
        if (!this.#hasUsedUpRetries(job, index)) this.#fail(job, `rejected record ${index} with retries left`);
      } else if (line !== undefined && (line !== fate.line || isPoison(fate.quirk)) && (isDone || !task.verified)) {
        this.#fail(job, `has "${line}" for record ${index}, not "${fate.line}"`);
      }
      return line && !line.startsWith('!') ? line.split('\x1e') : [];
    });
  }

  /** A job stops only for a cause of its own, or with its workflow. */
  #judgeEnding(job: Stored, task: Behaviour | undefined, children: Stored[], records: string[]): void {
    const { ledger } = this.#world;
    const parent = this.#jobs.find(({ seq }) => seq === job.parent);
    if (job.state === 'done') {
      if (children.some(({ state }) => state !== 'done')) this.#fail(job, 'is done, but a part of it is not');
    } else if (job.state === 'cancelled') {
      if (!ledger.cancelled.has(job.id) && (parent?.state ?? 'done') === 'done')
        this.#fail(job, 'was cancelled by nobody');
    } else if (
      !children.some(({ id, state }) => state === 'failed' || (state === 'cancelled' && ledger.cancelled.has(id)))
    ) {
      const { message = `it is ${job.state}` } = JSON.parse(job.error ?? '{}');
      const hasCause =
        task?.unloadable ||
        ledger.abandoned.has(job.id) ||
        job.rejected > (readOptions(job.options).maxRejects ?? defaultMaxRejects) ||
        (job.rejected > 0 &&
          message.includes('would get only a part') &&
          readOptions(job.options).maxRejects === null) ||
        (task?.waitsAt !== undefined && message.includes('none is running')) ||
        (task !== undefined && this.#hasOnlyBadRecordsLeft(job, task, records));
      if (!hasCause) this.#fail(job, `failed without cause: ${message}`);
    }
  }

  #judgeCounts(job: Stored, children: Stored[]): void {
    const isCall = job.kind === 'call';
    const own = { jobCount: 1, calls: Number(isCall), callsDone: isCall ? job.outcomes.size : 0 };
    for (const name of ['jobCount', 'calls', 'callsDone'] as const) {
      const count = children.reduce((sum, child) => sum + child[name], own[name]);
      if (job[name] !== count) this.#fail(job, `has ${name} ${job[name]}, not ${count}`);
    }
  }

  #judgeDelay(job: Stored): void {
    const { ledger, counts, epochMs, timeline } = this.#world;
    const begunAt = epochMs - timeline.nowMs + (ledger.chunks.find((chunk) => chunk.job === job.id)?.atMs ?? Infinity);
    if (begunAt + 1 < job.createdAt + job.delayMs && !counts.has("coordinator's clock jumps"))
      this.#fail(job, 'began before its delay was over');
  }

  /** A call fails by its one record. A map fails once where no PC could complete any of its records. */
  #hasOnlyBadRecordsLeft(job: Stored, task: Behaviour, records: string[]): boolean {
    const first = JSON.parse(job.iteration ?? '{}').answered ?? 0;
    const left = job.kind === 'iterator' ? [`[${first}]`] : records;
    const areBad = left.every((json) => isAtFault(job, fateOf(task, json).quirk));
    return areBad && left.length > 0 && (job.kind === 'map' || this.#hasUsedUpRetries(job, first));
  }

  #hasUsedUpRetries(job: Stored, index: number): boolean {
    return this.#world.ledger.failuresOf(job.id, index) > readOptions(job.options).retries;
  }

  #fail({ kind, id, name }: Stored, what: string): void {
    this.#world.fail(`The ${kind} ${id} (${name}) ${what}.`);
  }
}

/** A record that throws once is at fault only where it gets no second attempt. */
function isAtFault(job: Stored, quirk: Quirk | undefined): boolean {
  return isPoison(quirk) || (quirk === 'flaky' && readOptions(job.options).retries === 0);
}
