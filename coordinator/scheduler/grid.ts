import { parsePolicy, type IdleHistory, type Policy } from '@idlegrid/policy';
import type { Clock } from '@idlegrid/basics';
import type { PolicyVersion } from '@idlegrid/protocol';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { Changes } from '../store/changes.ts';
import type { Schedule } from '../store/schedules.ts';
import type { Db } from '../store/tables.ts';
import { Lanes } from './lanes.ts';
import type { Agent, Connection, Job, Lease, Outgoing } from './model.ts';

export interface Surroundings {
  clock: Clock;
  newId(): string;
  random(): number;
  /** Says so where the database's disk is too full to take new jobs. */
  diskShortage(): string | undefined;
  log: Logger;
  /** The grid of one `--local` run. Its only agent is the user's own machine, so the policy withholds no job. */
  local: boolean;
}

/** What the events of one batch have done so far. Nothing leaves the coordinator until `changes` is committed. */
export class Batch {
  readonly changes = new Changes();
  readonly outgoing = new Map<Connection, Outgoing[]>();
  /** Jobs whose watchers should hear of them, with the results of calls that have just ended. */
  readonly moved = new Map<Job, string | undefined>();
  /** Jobs that may be able to start, go on or end. */
  readonly unsettled = new Set<Job>();
  /** Maps whose input the coordinator must now fetch. */
  readonly toFeed: Job[] = [];
  /** Handlers that must read back what this batch writes. */
  readonly afterCommit: (() => Promise<void>)[] = [];
  /** Agents that may have room for work. Once `stirred`, any agent may. */
  readonly freed = new Set<Agent>();
  stirred = false;
}

/** The live state of the grid. Handlers change it, and note each change in `batch`. */
export class Grid {
  readonly surroundings: Surroundings;
  /** For reading what earlier batches committed. */
  readonly db: Db;
  /** Runs a handler in a later batch, unless the state has been reloaded by then. */
  readonly later: (ms: number, handler: () => void) => void;

  readonly jobs = new Map<string, Job>();
  readonly jobsByKey = new Map<string, Job>();
  readonly lanes = new Lanes();
  /** Maps that are being uploaded, with when their submitter was last heard. */
  readonly uploads = new Map<Job, number>();
  /** Maps whose input the coordinator is fetching. */
  readonly feeding = new Set<Job>();
  /** Live leases, and those of them that have not started. */
  readonly leases = new Set<Lease>();
  readonly unstarted = new Set<Lease>();
  /** Leases that have no row yet. */
  readonly unsaved = new Set<Lease>();
  readonly agents = new Map<string, Agent>();
  readonly agentsByCredential = new Map<string, Agent>();
  readonly agentsByName = new Map<string, Agent>();
  readonly schedules = new Map<string, Schedule>();
  policy: PolicyVersion & { parsed: Policy };
  readonly idleHistories = new Map<string, IdleHistory>();
  /** Work done since it was last written down. */
  readonly activity = { coreMs: 0, records: 0, savedAt: 0 };
  /** When each token's submit of some code was last put in the audit log. */
  readonly auditedMs = new LRUCache<string, number>({ maxSize: 2 ** 20, sizeCalculation: (_ms, key) => key.length });
  paused = false;
  lastSeq = 0;
  lastAudit = 0;
  wakeRoundMs = 0;
  /** At the start, the clock may have been put back by any amount. */
  schedulesSeenAt = Infinity;
  /** The slots of all agents that may work, as of the last tick or change. */
  slots = 0;
  transferReadyMs = 0;

  batch = new Batch();
  /** Both clocks, read once for each batch. */
  now: number;
  nowMs: number;

  constructor(surroundings: Surroundings, db: Db, policy: PolicyVersion, later: Grid['later']) {
    this.surroundings = surroundings;
    this.db = db;
    this.later = later;
    this.policy = { ...policy, parsed: parsePolicy(policy.text) };
    this.now = surroundings.clock.epochMs();
    this.nowMs = surroundings.clock.elapsedMs();
  }

  send(agent: Agent, message: Outgoing): void {
    if (agent.connection) this.batch.outgoing.getOrInsert(agent.connection, []).push(message);
  }

  /** Adds to the audit log, in the same transaction as the change itself. */
  audit(who: string, action: string, detail: string): void {
    this.batch.changes.audit.push({
      number: ++this.lastAudit,
      at: this.now,
      who,
      action,
      detail: JSON.stringify(detail.slice(0, 2000)),
    });
  }

  /** Notes that a job's row has changed. */
  save(job: Job): void {
    this.batch.changes.jobs.add(job);
    this.batch.moved.getOrInsert(job, undefined);
  }
}
