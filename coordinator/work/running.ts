// What runs of each map and workflow. It is kept up as leases come and go, since a view cannot wait to count 40,000.
import type { Agent } from '../fleet/index.ts';
import type { Job } from '../jobs/index.ts';
import type { Lease } from './lease.ts';

/** The live leases of a job and of the jobs inside it. */
export interface Running {
  /** The oldest come first. */
  readonly leases: ReadonlySet<Lease>;
  /** For each agent that holds some: how many, and the part of it that they take up. */
  readonly agents: ReadonlyMap<Agent, Readonly<Load>>;
}

interface Load {
  leases: number;
  part: number;
}

type Tally = { leases: Set<Lease>; agents: Map<Agent, Load> };
const blank = (): Tally => ({ leases: new Set(), agents: new Map() });
export const nothingRuns: Running = blank();

export class RunningJobs {
  /** Calls are left out: they are many, and each has a lease or two. */
  readonly #byJob = new Map<Job, Tally>();

  find(job: Job): Running | undefined {
    return this.#byJob.get(job);
  }

  add(lease: Lease): void {
    for (let job = firstTallied(lease); job; job = job.up) addTo(this.#byJob.getOrInsertComputed(job, blank), lease);
  }

  remove(lease: Lease): void {
    for (let job = firstTallied(lease); job; job = job.up) {
      const { leases, agents } = this.#byJob.get(job)!;
      const load = agents.get(lease.agent)!;
      leases.delete(lease);
      load.part -= lease.agentPart;
      if (--load.leases === 0) agents.delete(lease.agent);
      if (leases.size === 0) this.#byJob.delete(job);
    }
  }

  /** Call before a lease's part of its agent changes. */
  resize(lease: Lease, agentPart: number): void {
    for (let job = firstTallied(lease); job; job = job.up)
      this.#byJob.get(job)!.agents.get(lease.agent)!.part += agentPart - lease.agentPart;
  }
}

export function tally(leases: Iterable<Lease>): Running {
  const running = blank();
  for (const lease of leases) addTo(running, lease);
  return running;
}

function addTo({ leases, agents }: Tally, lease: Lease): void {
  const load = agents.getOrInsertComputed(lease.agent, () => ({ leases: 0, part: 0 }));
  leases.add(lease);
  load.leases++;
  load.part += lease.agentPart;
}

function firstTallied({ job }: Lease): Job | undefined {
  return job.kind === 'call' ? job.up : job;
}
