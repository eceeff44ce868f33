// A workload is work that an agent is measured and judged by: one version of a map, or all the calls of one task with the same needs.
// No workload spans two teams, because a task's hash is its team's own.
import type { JobOptions, Task } from '@idlegrid/protocol';
import { LRUCache } from 'lru-cache';
import type { Agent } from '../fleet/index.ts';
import type { CallJob, IteratorJob, TaskJob } from '../jobs/index.ts';
import { needsOf } from './needs.ts';

const namesOfCalls = new WeakMap<Task, WeakMap<JobOptions, string>>();
const nameCalls = (job: CallJob | IteratorJob): string =>
  `${job.task} ${job.options.timeoutMs} ${JSON.stringify(needsOf(job))}`;

export function workloadOf(job: TaskJob): string {
  if (job.kind === 'map') return `${job.id} ${job.version}`;
  const names = namesOfCalls.getOrInsertComputed(job.definition, () => new WeakMap());
  return names.get(job.options) ?? names.getOrInsert(job.options, nameCalls(job));
}

export const workloadsKept = 20_000;

/** Something that is known of each agent with each workload. A workload that has long been left alone is forgotten. */
export class PerWorkload<Known> {
  readonly #all = new LRUCache<string, Map<Agent, Known>>({ maxSize: workloadsKept, sizeCalculation: () => 1 });
  readonly #blank: () => Known;

  constructor(blank: () => Known) {
    this.#blank = blank;
  }

  find(job: TaskJob, agent: Agent): Known | undefined {
    return this.#all.peek(workloadOf(job))?.get(agent);
  }

  findOrAdd(job: TaskJob, agent: Agent): Known {
    const workload = workloadOf(job);
    let byAgent = this.#all.get(workload);
    if (!byAgent) this.#all.set(workload, (byAgent = new Map()));
    return byAgent.getOrInsertComputed(agent, this.#blank);
  }

  of(job: TaskJob): ReadonlyMap<Agent, Known> {
    return this.#all.peek(workloadOf(job)) ?? new Map();
  }

  forget(job: TaskJob): void {
    this.#all.delete(workloadOf(job));
  }

  forgetAgent(agent: Agent, which: (known: Known) => boolean): void {
    for (const byAgent of this.#all.values()) {
      const known = byAgent.get(agent);
      if (known && which(known)) byAgent.delete(agent);
    }
  }
}
