import type { Agent } from '../fleet/index.ts';
import type { TaskJob } from '../jobs/index.ts';
import { PerWorkload } from './workload.ts';

export interface Speed {
  msPerRecord: number | undefined;
  largestChunk: number;
  /** The least time that a program has taken for any chunk, which is mostly that of its start. */
  quickestChunkMs?: number;
}

/** How fast each agent gets through each workload. */
export class Speeds {
  readonly #known = new PerWorkload<Speed>(() => ({ msPerRecord: undefined, largestChunk: 0 }));

  find(job: TaskJob, agent: Agent): Readonly<Speed> | undefined {
    return this.#known.find(job, agent);
  }

  of(job: TaskJob): ReadonlyMap<Agent, Readonly<Speed>> {
    return this.#known.of(job);
  }

  /** `records` is how many of one chunk it has got through. */
  measure(job: TaskJob, agent: Agent, msPerRecord: number, records: number): void {
    const speed = this.#known.findOrAdd(job, agent);
    const isProgram = job.definition.kind === 'program';
    // A program's start counts as its records' time, so its smaller chunks say little beside a larger one.
    const before = isProgram && records > speed.largestChunk ? undefined : speed.msPerRecord;
    speed.msPerRecord = ((before ?? msPerRecord) + msPerRecord) / 2;
    if (isProgram) speed.quickestChunkMs = Math.min(speed.quickestChunkMs ?? Infinity, msPerRecord * records);
    speed.largestChunk = Math.max(speed.largestChunk, records);
  }

  /** For a chunk that was stopped before it could be measured, and had taken this long already. */
  slowTo(job: TaskJob, agent: Agent, msPerRecord: number): void {
    const speed = this.#known.findOrAdd(job, agent);
    if (msPerRecord <= (speed.msPerRecord ?? 0)) return;
    [speed.msPerRecord, speed.largestChunk] = [msPerRecord, 0];
  }

  forget(job: TaskJob): void {
    this.#known.forget(job);
  }
}
