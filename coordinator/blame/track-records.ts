// How each agent has fared with each workload. A PC's word against a record counts only while it is seen to work.
import type { TaskError } from '@idlegrid/protocol';
import type { Batch } from '../common/batch.ts';
import type { Agent } from '../fleet/index.ts';
import type { TaskJob } from '../jobs/index.ts';
import { PerWorkload, type History, type Lease, type Work } from '../work/index.ts';

/** This many failures in a row are more than a few bad records that happen to lie together. */
export const longRun = 16;
const controlsToFail = 3;
const startAgainAfterMs = 30_000;

export interface TrackRecord {
  /** When it was last seen to complete a record, if ever. */
  succeededAt: number | undefined;
  /** Since then: its failures, and those of them that were a record's last attempt. */
  failuresInRow: number;
  lastAttemptsFailed: number;
  /** Its other chunks that were under way when those failures began. They may succeed although the PC has broken. */
  earlierChunks: Set<Lease> | undefined;
  /** The latest of those errors, and whether their messages differ, as those of bad records tend to. */
  error: TaskError | undefined;
  errorsDiffer: boolean;
  controlsFailed: number;
  /** No other PC fares better, so its failures count although it has completed nothing since. */
  isBelieved: boolean;
  cannotStart: { error: TaskError; untilMs: number } | undefined;
}

const blank = (): TrackRecord => ({
  succeededAt: undefined,
  failuresInRow: 0,
  lastAttemptsFailed: 0,
  earlierChunks: undefined,
  error: undefined,
  errorsDiffer: false,
  controlsFailed: 0,
  isBelieved: false,
  cannotStart: undefined,
});

export class TrackRecords {
  readonly #batch: Batch;
  readonly #work: Work;
  readonly #known = new PerWorkload(blank);

  constructor(batch: Batch, work: Work) {
    this.#batch = batch;
    this.#work = work;
  }

  find(job: TaskJob, agent: Agent): Readonly<TrackRecord> | undefined {
    return this.#known.find(job, agent);
  }

  of(job: TaskJob): ReadonlyMap<Agent, Readonly<TrackRecord>> {
    return this.#known.of(job);
  }

  /**
   * Whether its failure on this record would be the record's fault. It must have completed a record since this one
   * first failed, or have failed nothing since its last success. Without a control, any earlier success has to do.
   */
  isTrusted(job: TaskJob, agent: Agent, { firstFailedAt = 0 }: Readonly<History>): boolean {
    const track = this.find(job, agent);
    if (track?.isBelieved) return true;
    if (track?.succeededAt === undefined || track.failuresInRow >= longRun) return false;
    return track.failuresInRow === 0 || track.succeededAt > firstFailedAt || !this.hasControl(job);
  }

  /** It has completed nothing, or has stopped doing so. */
  isFailing(job: TaskJob, agent: Agent): boolean {
    const track = this.find(job, agent);
    if (!track || track.isBelieved) return false;
    return track.failuresInRow >= (track.succeededAt === undefined ? 1 : longRun);
  }

  /** A control is a record that is known to be good. To run it again tells a broken PC from a run of bad records. */
  mayRunControl(job: TaskJob, agent: Agent): boolean {
    return this.hasControl(job) && !this.hasFailedControls(job, agent);
  }

  hasFailedControls(job: TaskJob, agent: Agent): boolean {
    return (this.find(job, agent)?.controlsFailed ?? 0) >= controlsToFail;
  }

  mayStart(job: TaskJob, agent: Agent): boolean {
    return (this.find(job, agent)?.cannotStart?.untilMs ?? 0) <= this.#batch.nowMs;
  }

  noteSuccess(job: TaskJob, agent: Agent): void {
    const track = this.#known.findOrAdd(job, agent);
    if (track.failuresInRow > 0 || track.cannotStart) Object.assign(track, blank());
    track.succeededAt = this.#batch.now;
  }

  /** Like `noteSuccess`, except that a chunk which began before the PC's failures does not show that it still works. */
  noteSuccessIn(lease: Lease): void {
    const { job, agent } = lease;
    const track = this.#known.find(job, agent);
    if (track?.earlierChunks?.has(lease) && this.hasControl(job)) track.succeededAt ??= lease.issuedAt;
    else this.noteSuccess(job, agent);
  }

  /** Without an error, it is a crash that cannot be pinned on one record yet. */
  noteFailure(lease: Lease, error?: TaskError, wasLastAttempt = false): void {
    const { job, agent } = lease;
    const track = this.#known.findOrAdd(job, agent);
    if (job.kind === 'map') {
      const isUnderWay = (each: Lease): boolean => each.job === job && each.startedMs !== undefined;
      track.earlierChunks ??= new Set(this.#work.leases.liveOn(agent).filter(isUnderWay));
      track.earlierChunks.delete(lease);
    }
    track.failuresInRow++;
    track.cannotStart = undefined;
    if (wasLastAttempt) track.lastAttemptsFailed++;
    if (!error) return;
    track.errorsDiffer ||= track.error !== undefined && track.error.message !== error.message;
    track.error = error;
  }

  noteFailedControl(job: TaskJob, agent: Agent): void {
    const track = this.#known.findOrAdd(job, agent);
    track.failuresInRow++;
    if (++track.controlsFailed >= controlsToFail) track.succeededAt = undefined;
  }

  noteCannotStart(job: TaskJob, agent: Agent, error: TaskError): void {
    this.#known.findOrAdd(job, agent).cannotStart = { error, untilMs: this.#batch.nowMs + startAgainAfterMs };
  }

  believe(job: TaskJob, agent: Agent): void {
    this.#known.findOrAdd(job, agent).isBelieved = true;
  }

  /** Lets an agent that may have been mended try again whatever it was failing. */
  forgive(agent: Agent): void {
    this.#known.forgetAgent(agent, (track) => track.failuresInRow > 0 || track.cannotStart !== undefined);
  }

  forget(job: TaskJob): void {
    this.#known.forget(job);
  }

  /** A task with the network may have side effects, so its finished records never run again. */
  hasControl(job: TaskJob): boolean {
    return !job.options.network && this.#work.backlogs.find(job)?.knownGood !== undefined;
  }
}

/** Errors are of one kind where they were thrown at one place or, without a stack, differ only in numbers and quotes. */
export function kindOf({ name, message, stack }: TaskError): string {
  const place = stack && /^\s+at .*/m.exec(stack)?.[0];
  return `${name} ${(place || message.slice(0, 300).replace(/"[^"]*"|'[^']*'|\d+/g, '_')).slice(0, 300)}`;
}
