// The order of work: by priority, then fair shares, then age.
// Jobs with queued records wait in lanes. All in one lane have the same share, task and options,
// so choosing among a hundred thousand calls costs no more than choosing among a few.
import { optionsText } from '../store/job-options.ts';
import { rootOf, type Job } from './model.ts';
import { firstWhere } from './ranges.ts';

/** A workflow is one share, and so are all the lone calls of one task. */
function shareOf(job: Job): string {
  return job.kind === 'call' && !job.up ? job.task! : rootOf(job).id;
}

export class Lane {
  readonly key: string;
  readonly share: string;
  /** Stands for them all wherever only the task and the options matter. */
  readonly sample: Job;
  size = 0;
  /** Jobs that have been leased before. They go first, but a retry may not suit every agent. */
  readonly #begun = new Set<Job>();
  /** A queue, from `#head` on. Jobs that have left are skipped when they come up. */
  #untouched: Job[] = [];
  #head = 0;

  constructor(key: string, sample: Job) {
    this.key = key;
    this.share = shareOf(sample);
    this.sample = { ...sample }; // The job itself may get another priority, and leave.
  }

  add(job: Job): void {
    job.lane = this;
    this.size++;
    if (job.backlog) this.#begun.add(job);
    else this.#untouched.push(job);
  }

  remove(job: Job): void {
    job.lane = undefined;
    this.size--;
    this.#begun.delete(job);
  }

  /** The first answer for its jobs in turn. Begun jobs without one go to the back, so the search can stay short. */
  find<T>(ask: (job: Job) => T | undefined): T | undefined {
    for (let left = Math.min(this.#begun.size, 32); left > 0; left--) {
      const job = this.#begun.values().next().value!;
      const answer = ask(job);
      if (answer !== undefined) return answer;
      this.#begun.delete(job);
      this.#begun.add(job);
    }
    while (this.#head < this.#untouched.length && this.#untouched[this.#head]!.lane !== this) this.#head++;
    if (this.#head > this.#untouched.length / 2) [this.#untouched, this.#head] = [this.#untouched.slice(this.#head), 0];
    const job = this.#untouched[this.#head];
    return job && ask(job);
  }

  jobs(): Job[] {
    return [...this.#begun, ...this.#untouched.slice(this.#head)].filter((job) => job.lane === this);
  }
}

/** The lanes of one share at one priority, oldest first. */
interface Rank {
  priority: number;
  share: Share;
  seq: number;
  lanes: Set<Lane>;
}

interface Share {
  /** The bulk of its live leases. */
  held: number;
  ranks: Map<number, Rank>;
}

const compare = (a: Rank, b: Rank): number => b.priority - a.priority || a.share.held - b.share.held || a.seq - b.seq;

export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  readonly #shares = new Map<string, Share>();
  /** Always in order. There may be a hundred thousand, so one that moves is taken out and put back. */
  readonly #ranks: Rank[] = [];
  readonly #kinds = new Map<string, { sample: Job; lanes: number }>();

  get isEmpty(): boolean {
    return this.#lanes.size === 0;
  }

  /** Puts a job into its lane, or takes it out. */
  place(job: Job, queued: boolean): void {
    const { lane } = job;
    if (queued && !lane) {
      const key = job.kind === 'map' ? job.id : `${shareOf(job)} ${job.task} ${optionsText(job.options)}`;
      (this.#lanes.get(key) ?? this.#open(new Lane(key, job))).add(job);
    } else if (!queued && lane) {
      lane.remove(job);
      if (lane.size === 0) this.#close(lane);
    }
  }

  hold(job: Job, bulk: number): void {
    const name = shareOf(job);
    const share = this.#share(name);
    for (const rank of share.ranks.values()) this.#ranks.splice(this.#placeOf(rank), 1);
    share.held = share.held + bulk > 1e-6 ? share.held + bulk : 0;
    for (const rank of share.ranks.values()) this.#ranks.splice(this.#placeOf(rank), 0, rank);
    this.#tidy(name, share);
  }

  /** No job may be placed or leased while this is being read. */
  *inOrder(): Generator<Lane, undefined> {
    for (const { lanes } of this.#ranks) yield* lanes;
  }

  /** One queued job for each set of demands on an agent. They are few, however many the lanes. */
  kinds(): IteratorObject<Job> {
    return this.#kinds.values().map(({ sample }) => sample);
  }

  #open(lane: Lane): Lane {
    const { sample } = lane;
    const share = this.#share(lane.share);
    const rank = share.ranks.getOrInsertComputed(sample.options.priority, (priority) => {
      const added = { priority, share, seq: sample.seq, lanes: new Set<Lane>() };
      this.#ranks.splice(this.#placeOf(added), 0, added);
      return added;
    });
    rank.lanes.add(lane);
    this.#kinds.getOrInsert(kindOf(sample), { sample, lanes: 0 }).lanes++;
    this.#lanes.set(lane.key, lane);
    return lane;
  }

  #close(lane: Lane): void {
    this.#lanes.delete(lane.key);
    const kind = kindOf(lane.sample);
    if (--this.#kinds.get(kind)!.lanes === 0) this.#kinds.delete(kind);
    const share = this.#share(lane.share);
    const rank = share.ranks.get(lane.sample.options.priority)!;
    rank.lanes.delete(lane);
    if (rank.lanes.size > 0) return;
    this.#ranks.splice(this.#placeOf(rank), 1);
    share.ranks.delete(rank.priority);
    this.#tidy(lane.share, share);
  }

  #placeOf(rank: Rank): number {
    return firstWhere(this.#ranks, (other) => compare(other, rank) >= 0);
  }

  #share(name: string): Share {
    return this.#shares.getOrInsertComputed(name, () => ({ held: 0, ranks: new Map() }));
  }

  #tidy(name: string, share: Share): void {
    if (share.held === 0 && share.ranks.size === 0) this.#shares.delete(name);
  }
}

function kindOf({ id, verification, definition, options: { pool, network, memoryBytes } }: Job): string {
  return verification ? id : `${JSON.stringify(pool)} ${network} ${memoryBytes} ${definition!.kind}`;
}
