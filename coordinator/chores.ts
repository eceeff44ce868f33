// Archives and deletes what has had its time, and gives the space back.
import { every } from '@idlegrid/basics';
import type { Scheduler } from './scheduler/scheduler.ts';
import { deleteActivity } from './store/activity.ts';
import { deleteUnusedBlobStep, deleteUnusedTasks, expireStep, forgetDeletions, purgeStep } from './store/retention.ts';
import type { Db } from './store/tables.ts';

const intervalMs = 1000;
/** Looking for unused code reads every job's row, so it is rare. */
const sweepIntervalMs = 600_000;
/** A submitter uploads code before the job that needs it. */
const blobGraceMs = 3_600_000;
const activityKeptMs = 8 * 86_400_000;
const deletionsRememberedMs = 86_400_000;

export class Chores {
  readonly #scheduler: Scheduler;
  readonly #stopTimer: () => void;
  #running: Promise<void> = Promise.resolve();
  #sweptMs: number;

  constructor(scheduler: Scheduler) {
    const { clock, log } = scheduler.surroundings;
    this.#scheduler = scheduler;
    this.#sweptMs = clock.elapsedMs();
    let busy = false;
    this.#stopTimer = every(clock, intervalMs, () => {
      if (busy) return;
      busy = true;
      void this.run()
        .catch((error: unknown) => log.debug({ err: error }, 'chores put off'))
        .finally(() => (busy = false));
    });
  }

  /** Settles once all that is due now has been done. */
  run(): Promise<void> {
    return (this.#running = this.#running.catch(() => {}).then(() => this.#work()));
  }

  async stop(): Promise<void> {
    this.#stopTimer();
    await this.#running.catch(() => {});
  }

  async #work(): Promise<void> {
    const { store, surroundings } = this.#scheduler;
    const { clock } = surroundings;
    let freed = await this.#repeat((db) => expireStep(db, clock.epochMs()));
    freed = (await this.#repeat(purgeStep)) || freed;
    if (clock.elapsedMs() - this.#sweptMs > sweepIntervalMs) {
      this.#sweptMs = clock.elapsedMs();
      await this.#step((db) => forgetDeletions(db, clock.epochMs() - deletionsRememberedMs));
      await this.#step((db) => deleteActivity(db, clock.epochMs() - activityKeptMs));
      await this.#step(deleteUnusedTasks);
      freed = (await this.#repeat((db) => deleteUnusedBlobStep(db, clock.epochMs() - blobGraceMs))) || freed;
    }
    while (freed && (await this.#scheduler.apply(() => store.reclaimSpace())));
  }

  /** Says whether any step found work. */
  async #repeat(step: (db: Db) => Promise<boolean>): Promise<boolean> {
    let steps = 0;
    while (await this.#step(step)) steps++;
    return steps > 0;
  }

  /** It runs between two batches, so that it cannot remove what a submit or a retry has just looked up. */
  #step<T>(step: (db: Db) => Promise<T>): Promise<T> {
    return this.#scheduler.applyAfterCommit(() => this.#scheduler.store.write(step));
  }
}
