// Archives and deletes what has had its time, and gives the space back.
import { every, messageOf } from '@idlegrid/basics';
import { Refusal } from '@idlegrid/protocol';
import { deleteActivity } from '../store/activity.ts';
import type { Step } from '../store/deleting.ts';
import { findSpare } from '../store/files.ts';
import { takesFiles } from '../store/jobs.ts';
import { dropFetchedOutputs, dropSpareInputs, expire, forgetIds, purge } from '../store/retention.ts';
import { deleteUnusedCode } from '../store/unused-code.ts';
import type { Writer } from '../writer/index.ts';
import type { FolderChores } from './folder-chores.ts';
import { TeamSurvey } from './team-survey.ts';

const intervalMs = 1000;
/** Looking for unused code may read every job's row, so it is rare. */
const sweepIntervalMs = 600_000;
/** Late enough for agents and submitters to be back after a restart. */
const firstSweepMs = 30_000;
/** A submitter uploads code before the job that needs it. */
const blobGraceMs = 3_600_000;
const activityKeptMs = 8 * 86_400_000;
const idsRememberedMs = 86_400_000;
/** SQLite gives a page back the more slowly, the more are free. So a long deletion gives them back as it goes. */
const freeBytesAllowed = 32 * 2 ** 20;

export class Chores {
  readonly teams: TeamSurvey;
  readonly #writer: Writer;
  readonly #stopTimer: () => void;
  /** Why each chore last failed, so that a lasting fault makes one line in the log. */
  readonly #faults = new Map<string, string>();
  readonly #folder: FolderChores | undefined;
  readonly #mayHaveSpareInputs = new Set<number>();
  #running: Promise<void> = Promise.resolve();
  #sweepDueMs: number;

  constructor(writer: Writer, folder?: FolderChores) {
    this.#folder = folder;
    this.teams = new TeamSurvey(writer);
    writer.on('moved', (jobs) =>
      jobs
        .keys()
        .filter(takesFiles)
        .forEach(({ seq }) => this.#mayHaveSpareInputs.add(seq)),
    );
    const { clock, log } = writer.surroundings;
    this.#writer = writer;
    this.#sweepDueMs = clock.elapsedMs() + firstSweepMs;
    let busy = false;
    this.#stopTimer = every(clock, intervalMs, () => {
      if (busy) return;
      busy = true;
      void this.run()
        .catch((error: unknown) => log.debug({ err: error }, 'chores put off'))
        .finally(() => (busy = false));
    });
  }

  /** Settles once all that is due now has been done, or has failed and been logged. */
  run(): Promise<void> {
    return (this.#running = this.#running.catch(() => {}).then(() => this.#work()));
  }

  /** For a deletion. A small job's space is back by the time this settles, and a huge one's purge goes on after it. */
  async runAWhile(): Promise<void> {
    await Promise.race([this.run(), new Promise((resolve) => setTimeout(resolve, 5000).unref())]);
  }

  /** The chores whose last attempt failed. */
  get failing(): string[] {
    return [...this.#faults.keys()];
  }

  async stop(): Promise<void> {
    this.#stopTimer();
    await this.#running.catch(() => {});
  }

  async #work(): Promise<void> {
    const { clock } = this.#writer.surroundings;
    const [step, now] = [this.#step, clock.epochMs()];
    await this.#attempt('expire jobs', () => expire(step, now));
    await this.#attempt('purge deleted jobs', () => purge(step));
    await this.#attempt('drop fetched outputs', () => dropFetchedOutputs(step, now));
    if (clock.elapsedMs() >= this.#sweepDueMs) {
      this.#sweepDueMs = clock.elapsedMs() + sweepIntervalMs;
      await this.#attempt('forget old ids', () => forgetIds(step, now - idsRememberedMs));
      await this.#attempt('delete old activity', () => step((db) => deleteActivity(db, now - activityKeptMs)));
      await this.#attempt('delete unused code', () => deleteUnusedCode(step, now - blobGraceMs));
      await this.#attempt('look for spare inputs', () => this.#findSpareInputs());
    }
    await this.#attempt('drop spare inputs', () => this.#dropSpareInputs());
    await this.#attempt('remove files', async () => this.#folder?.run());
    await this.#attempt('add up what teams store', async () => {
      if (this.#writer.grid.jobs.teams.areLimited) await this.teams.recent();
    });
    await this.#attempt('give space back', () => this.#reclaimSpace(0));
  }

  /** For those that a restart made it forget. */
  async #findSpareInputs(): Promise<void> {
    const { db } = this.#writer.store;
    for (let spare = await findSpare(db, 0); spare; spare = await findSpare(db, spare.job + 1))
      this.#mayHaveSpareInputs.add(spare.job);
  }

  async #dropSpareInputs(): Promise<void> {
    const controlOf = (id: string): number | undefined => {
      const { jobs, work } = this.#writer.grid;
      const job = jobs.unfinished.get(id);
      return job?.kind === 'map' ? work.backlogs.find(job)?.knownGood?.index : undefined;
    };
    const due = [...this.#mayHaveSpareInputs];
    this.#mayHaveSpareInputs.clear();
    for (const seq of due) await dropSpareInputs(this.#step, seq, controlOf);
  }

  /** One chore's failure keeps no other from its turn. A writer that is stopping or reloading puts them all off. */
  async #attempt(chore: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#faults.delete(chore);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (this.#faults.get(chore) !== messageOf(error))
        this.#writer.surroundings.log.error({ err: error }, `cannot ${chore}; it will be tried again`);
      this.#faults.set(chore, messageOf(error));
    }
  }

  readonly #step: Step = async (statements) => {
    const result = await this.#betweenBatches(() => this.#writer.store.write(statements));
    // A full disk may refuse this, and deleting must go on. The round's last chore tries again, and logs it.
    await this.#reclaimSpace(freeBytesAllowed).catch(() => {});
    return result;
  };

  async #reclaimSpace(allowedBytes: number): Promise<void> {
    const { space } = this.#writer.store;
    while (space && (await space.freeBytes()) > allowedBytes) await this.#betweenBatches(() => space.reclaimSome());
  }

  /**
   * There, work cannot remove what a submit or a retry has just looked up. Its error is carried past the writer,
   * which would take it for a failed batch, and drop every agent.
   */
  async #betweenBatches<T>(work: () => Promise<T>): Promise<T> {
    const [outcome] = await this.#writer.applyInSteps(async function* ({ jobs }) {
      // A large submit's jobs are not all written yet, so the code that they need would look unused.
      while (jobs.drafts.current) yield;
      return Promise.allSettled([work()]);
    });
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }
}
