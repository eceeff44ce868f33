// The order of work: by priority, then fair shares, then age.
// Jobs with queued records wait in lanes. All in one lane have the same share, task and options,
// so choosing among a hundred thousand calls costs no more than choosing among a few.
import { optionsText } from '../store/job-options.ts';
import { rootOf, type Job } from './model.ts';

/** A workflow is one share, and so are all the lone calls of one task. */
export function shareOf(job: Job): string {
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
    this.sample = sample;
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

export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  /** The bulk of each share's live leases. */
  readonly #held = new Map<string, number>();
  #ordered: Lane[] | undefined;

  /** Puts a job into its lane, or takes it out. */
  place(job: Job, queued: boolean): void {
    const { lane } = job;
    if (queued && !lane) {
      const key = job.kind === 'map' ? job.id : `${shareOf(job)} ${job.task} ${optionsText(job.options)}`;
      if (!this.#lanes.has(key)) this.#ordered = undefined;
      this.#lanes.getOrInsertComputed(key, () => new Lane(key, job)).add(job);
    } else if (!queued && lane) {
      lane.remove(job);
      if (lane.size > 0) return;
      this.#lanes.delete(lane.key);
      this.#ordered = undefined;
    }
  }

  hold(job: Job, bulk: number): void {
    const share = shareOf(job);
    const held = (this.#held.get(share) ?? 0) + bulk;
    if (held > 1e-6) this.#held.set(share, held);
    else this.#held.delete(share);
    if (this.#lanes.size > 1) this.#ordered = undefined;
  }

  inOrder(): Lane[] {
    const held = (lane: Lane): number => this.#held.get(lane.share) ?? 0;
    return (this.#ordered ??= [...this.#lanes.values()].sort(
      (a, b) =>
        b.sample.options.priority - a.sample.options.priority || held(a) - held(b) || a.sample.seq - b.sample.seq,
    ));
  }
}
