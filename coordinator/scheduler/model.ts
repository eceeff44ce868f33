// The things that the scheduler holds in memory. Whatever is not in a Stored type is rebuilt after a restart.
import type { Hash } from 'node:crypto';
import type { Rules } from '@idlegrid/policy';
import type { Capacity, CoordinatorMessage, Task, TaskError } from '@idlegrid/protocol';
import type { StoredAgent } from '../store/agents.ts';
import type { StoredJob } from '../store/jobs.ts';
import type { Backlog } from './backlog.ts';
import type { Lane } from './lanes.ts';
import type { Meter } from './meter.ts';
import type { Range } from './ranges.ts';

/** An unfinished job. Most of its parts are made on first use, so that a queued call stays small. */
export interface Job extends StoredJob {
  up: Job | undefined;
  definition: Task | undefined;
  /** Its packed arguments, where they are short, so that leasing it needs no query. */
  arguments: Buffer | undefined;
  /** Its unfinished children, in order. */
  children: Set<Job> | undefined;
  backlog: Backlog | undefined;
  /** The index after each block of a map. */
  blockEnds: number[] | undefined;
  leases: Set<Lease> | undefined;
  /** Those of its live leases that may share records with another, as a second copy does. */
  contested: Set<Lease> | undefined;
  /** Samples of its outcomes that are not confirmed yet, by their first record. */
  checks: Map<number, Check> | undefined;
  lane: Lane | undefined;
  meter: Meter | undefined;
  /** What a running call last passed to `progress`. */
  progress: { done: number; total: number } | undefined;
  /** The sum of those fractions for the calls inside it. */
  partial: number;
  /** A timer is set for the end of its delay. */
  sleeping: boolean;
}

/** Records that have outcomes, and are run again to compare them. */
export interface Check extends Range {
  /** A digest of each agent's outcomes. The first is that of the stored ones. */
  votes: { agent: string; digest: string }[];
  /** The agent of each run that failed, and so gave no vote. */
  abstentions: string[];
  /** The digest so far, while it is leased. */
  running: Hash | undefined;
}

export interface Chunk {
  job: Job;
  range: Range;
  careful: boolean;
  check?: Check;
}

export interface Lease extends Range {
  id: string;
  job: Job;
  agent: Agent;
  /** The first record that none of its pieces has reported. */
  next: number;
  /**
   * Only a live lease keeps records out of the queue, or can fail them. The others may still deliver outcomes:
   * a lost one's agent went away, and a withdrawn one was told to stop.
   */
  state: 'live' | 'lost' | 'withdrawn';
  careful: boolean;
  /** Its outcomes are only compared. Such a lease is not stored, and ends where another would be revoked. */
  check: Check | undefined;
  issuedAt: number;
  issuedMs: number;
  startedMs: number | undefined;
  expectedMs: number | undefined;
  /** The part of its agent that it takes up while it runs. */
  weight: number;
  /** From near 0 for a moment's work, of which an agent should hold many, to 1. */
  bulk: number;
  recalled: boolean;
}

/** How one agent has fared with one map, or with the calls of one task. */
export interface Form {
  msPerRecord: number | undefined;
  largestChunk: number;
  /** Its records that are due to be checked, with the fraction carried over. */
  checksDue: number;
  /** Until then, it gets no check of others' records. */
  checksAgainMs: number;
  hasSucceeded: boolean;
  failuresInRow: number;
  unstartable: { error: TaskError; untilMs: number } | undefined;
}

/** A lease goes out as itself, because its records are fetched only after the commit. */
export type Outgoing = CoordinatorMessage | { type: 'issue'; lease: Lease };

/** An agent's end of the transport, which is a WebSocket outside tests. */
export interface Wire {
  readonly remoteAddress: string;
  send(frame: Buffer): void;
  /** Makes a live peer send some bytes. */
  ping(): void;
  /** Stops or resumes reading. */
  pause(paused: boolean): void;
  close(): void;
}

export interface Connection {
  wire: Wire;
  heardMs: number;
  onlyPools: string[];
  capacity: Capacity | undefined;
  /** What the agent was last told. */
  demand: boolean | undefined;
  workKey: string | undefined;
}

export interface Agent extends StoredAgent {
  rules: Rules;
  connection: Connection | undefined;
  /** While it is away, when its leases are given up. */
  graceEndsMs: number | undefined;
  /** When it last left, was put on hold or had less memory to spare, or else when the coordinator started. */
  shrankMs: number;
  leases: Map<string, Lease>;
  /** The sum of its live leases' weights, and the same with each scaled by its bulk. */
  weight: number;
  load: number;
  forms: Map<string, Form>;
  /** Records that failed here and were then completed elsewhere, since its last success. */
  strikes: number;
  benchings: number;
  bench: { endsMs: number; cause: string } | undefined;
  /** Until then, it has used up its transfer rate. */
  transferReadyMs: number;
  wokenMs: number | undefined;
  spellsHeardMs: number | undefined;
  meter: Meter;
}

/** The part of a lease that is still to be reported. */
export function restOf(lease: Lease): Range {
  return { first: lease.next, end: lease.end };
}

export function liveLeasesOf(holder: Job | Agent): Lease[] {
  return [...(holder.leases?.values() ?? [])].filter(({ state }) => state === 'live');
}

export function* withAncestors(job: Job): Generator<Job> {
  for (let each: Job | undefined = job; each; each = each.up) yield each;
}

export function rootOf(job: Job): Job {
  return job.up ? rootOf(job.up) : job;
}

export function* withDescendants(job: Job): Generator<Job> {
  yield job;
  for (const child of job.children ?? []) yield* withDescendants(child);
}

export function liveJob(stored: StoredJob, up: Job | undefined, definition: Task | undefined): Job {
  const job = Object.assign(stored, {
    up,
    definition,
    arguments: undefined,
    children: undefined,
    backlog: undefined,
    blockEnds: undefined,
    leases: undefined,
    contested: undefined,
    checks: undefined,
    lane: undefined,
    meter: undefined,
    progress: undefined,
    partial: 0,
    sleeping: false,
  });
  if (up) (up.children ??= new Set()).add(job);
  return job;
}
