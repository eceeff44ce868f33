// The order of work. There is one queue for each set of needs, so work that fits nobody costs nothing.
// Within it, jobs go by priority, then by fair shares, then by age.
import type { Task } from '@idlegrid/protocol';
import { Heap } from '../common/heap.ts';
import type { TaskJob } from '../jobs/index.ts';
import { compare, Line, searchLength, shareOf } from './line.ts';
import { fits, needsOf, type Needs } from './needs.ts';
import type { Offer } from './offers.ts';

interface Share {
  /** The slots that its live leases fill. */
  filled: number;
  lines: Map<string, Line>;
}

interface Queue {
  key: string;
  needs: Needs;
  lines: Heap<Line>;
  /** Where the search goes on when none of the first lines has anything for an agent. */
  nextPlace: number;
}

const queueKeys = new WeakMap<Task, WeakMap<Needs, string>>();

/** A PC must also be able to load a job's code, so code that one PC cannot load holds no other code up. */
function queueKeyOf(job: TaskJob): string {
  const { definition } = job;
  const keys = queueKeys.getOrInsertComputed(definition, () => new WeakMap());
  return keys.getOrInsertComputed(needsOf(job), (needs) =>
    JSON.stringify([needs, definition.kind === 'module' && [definition.code.hash, definition.export]]),
  );
}

export class Queues {
  readonly #queues = new Map<string, Queue>();
  readonly #shares = new Map<string, Share>();
  readonly #lineOf = new Map<TaskJob, Line>();
  #isStirred = false;

  get isEmpty(): boolean {
    return this.#queues.size === 0;
  }

  get highestPriority(): number {
    return this.#queues.values().reduce((most, { lines }) => Math.max(most, lines.at(0)!.priority), -Infinity);
  }

  /** What the queued work needs, by a name that stays the same while it is queued. */
  *needs(): Generator<[key: string, Needs]> {
    for (const { key, needs } of this.#queues.values()) yield [key, needs];
  }

  has(job: TaskJob): boolean {
    return this.#lineOf.has(job);
  }

  jobs(): IteratorObject<TaskJob> {
    return this.#lineOf.keys();
  }

  /** The slots that the leases of this job's share fill. */
  filledBy(job: TaskJob): number {
    return this.#shares.get(shareOf(job))?.filled ?? 0;
  }

  /** Says that an agent which found nothing before may find something now. */
  stir(): void {
    this.#isStirred = true;
  }

  takeStirred(): boolean {
    const was = this.#isStirred;
    this.#isStirred = false;
    return was;
  }

  /** Puts a job into its line, or takes it out. */
  place(job: TaskJob, isQueued: boolean, isBegun: boolean): void {
    const line = this.#lineOf.get(job);
    const stays = isQueued && line?.priority === job.options.priority;
    if (line && !stays) this.#remove(job, line);
    if (!isQueued || stays) return;
    const joined = this.#lineFor(job);
    joined.add(job, isBegun);
    this.#lineOf.set(job, joined);
    this.#isStirred = true;
  }

  /** Adds to the slots that a job's share fills, which moves its lines back. */
  fill(job: TaskJob, slots: number): void {
    const name = shareOf(job);
    const share = this.#share(name);
    // Sums of fractions are not exact.
    share.filled = share.filled + slots > 1e-6 ? share.filled + slots : 0;
    for (const line of share.lines.values()) {
      line.filled = share.filled;
      this.#queues.get(line.queue)!.lines.reorder(line);
    }
    this.#tidy(name, share);
  }

  /** The first answer, in the order of work, among the jobs that fit an offer. `ask` must place and lease nothing. */
  find<T>(offer: Offer, ask: (job: TaskJob) => T | undefined): T | undefined {
    const fitting: Queue[] = [];
    for (const queue of this.#queues.values()) if (fits(queue.needs, offer).ok) fitting.push(queue);
    let best: [Line, T] | undefined;
    for (const queue of fitting.sort((a, b) => compare(a.lines.at(0)!, b.lines.at(0)!))) {
      if (best && compare(best[0], queue.lines.at(0)!) <= 0) break;
      const found = this.#findIn(queue, ask);
      if (found && (!best || compare(found[0], best[0]) < 0)) best = found;
    }
    return best?.[1];
  }

  #findIn<T>(queue: Queue, ask: (job: TaskJob) => T | undefined): [Line, T] | undefined {
    const { lines } = queue;
    const first = lines.at(0)!.find(this.#lineOf, ask);
    if (first !== undefined) return [lines.at(0)!, first];
    for (const line of lines.inOrder().take(searchLength).drop(1)) {
      const answer = line.find(this.#lineOf, ask);
      if (answer !== undefined) return [line, answer];
    }
    // Each search tries some more of the rest, in no order, so that none is hidden for good.
    for (let left = lines.size > searchLength ? searchLength : 0; left > 0; left--, queue.nextPlace++) {
      const line = lines.at(queue.nextPlace % lines.size)!;
      const answer = line.find(this.#lineOf, ask);
      if (answer !== undefined) return [line, answer];
    }
    return undefined;
  }

  #lineFor(job: TaskJob): Line {
    const queue = this.#queues.getOrInsertComputed(queueKeyOf(job), (key) => ({
      key,
      needs: needsOf(job),
      lines: new Heap(compare),
      nextPlace: 0,
    }));
    const share = this.#share(shareOf(job));
    const { priority } = job.options;
    return share.lines.getOrInsertComputed(priority === 0 ? queue.key : `${priority} ${queue.key}`, (key) => {
      const line = new Line(queue.key, key, job);
      line.filled = share.filled;
      queue.lines.add(line);
      return line;
    });
  }

  #remove(job: TaskJob, line: Line): void {
    this.#lineOf.delete(job);
    line.remove(job);
    if (line.size > 0) return;
    const queue = this.#queues.get(line.queue)!;
    queue.lines.remove(line);
    if (queue.lines.size === 0) this.#queues.delete(queue.key);
    const share = this.#share(line.share);
    share.lines.delete(line.key);
    this.#tidy(line.share, share);
  }

  #share(name: string): Share {
    return this.#shares.getOrInsertComputed(name, () => ({ filled: 0, lines: new Map() }));
  }

  #tidy(name: string, share: Share): void {
    if (share.filled === 0 && share.lines.size === 0) this.#shares.delete(name);
  }
}
