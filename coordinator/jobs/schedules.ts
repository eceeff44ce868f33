// A firing and the job that it makes are committed together, so each happens once.
import { formatCount, GridError } from '@idlegrid/basics';
import { limits, Refusal } from '@idlegrid/protocol';
import { type Steps } from '../common/batch.ts';
import { deleteSchedule, listSchedules, recordFiring, replaceSchedule, type Schedule } from '../store/schedules.ts';
import { nextFiring } from './cron.ts';
import { checkBlobs, checkPlans, originOf, type Owner } from './plans.ts';
import type { Submissions } from './submissions.ts';
import type { JobTable } from './table.ts';

/** A firing that is later than this was missed: the coordinator was down. */
const missedAfterMs = 5000;
const smallCorrectionMs = 86_400_000;

export class Schedules {
  readonly #table: JobTable;
  readonly #submissions: Submissions;
  readonly #byName = new Map<string, Schedule>();
  readonly #firing = new WeakSet<Schedule>();
  /** Those whose due firing has been refused, and logged. */
  readonly #putOff = new WeakSet<Schedule>();
  /** At the start, the clock may have been put back by any amount. */
  #lastTickAt = Infinity;

  constructor(table: JobTable, submissions: Submissions) {
    this.#table = table;
    this.#submissions = submissions;
  }

  async load(): Promise<void> {
    for (const schedule of await listSchedules(this.#table.batch.db)) this.#byName.set(schedule.name, schedule);
  }

  all(): IteratorObject<Readonly<Schedule>> {
    return this.#byName.values();
  }

  async *set(name: string, definition: Schedule['definition'], owner: Owner): Steps<Readonly<Schedule>> {
    const { batch } = this.#table;
    const { cron, timezone, plan, tasks } = definition;
    yield* checkPlans([plan], originOf(owner, tasks, false), { room: Infinity });
    const earlier = this.#byName.get(name);
    if (!earlier && this.#byName.size >= limits.schedules) {
      throw new Refusal(429, `A grid may have ${formatCount(limits.schedules)} schedules. Remove one first.`);
    }
    const next = nextFiring(cron, timezone, batch.now);
    if (next === null) throw new Refusal(400, `"${cron}" never fires. Check its day and month.`);
    await checkBlobs(batch.db, tasks);

    // An application that declares its schedules at each start must not lose a firing that is due.
    const sameTimes = earlier?.definition.cron === cron && earlier.definition.timezone === timezone;
    const last = { lastAt: earlier?.lastAt ?? null, lastJob: earlier?.lastJob ?? null };
    const schedule = { name, definition, ...owner, nextAt: sameTimes ? earlier.nextAt : next, ...last };
    this.#byName.set(name, schedule);
    batch.write((db) => replaceSchedule(db, schedule));
    return schedule;
  }

  remove(name: string): void {
    if (!this.#byName.delete(name)) {
      throw new Refusal(404, `There is no schedule named ${name}. "idlegrid schedule list" shows them.`);
    }
    this.#table.batch.write((db) => deleteSchedule(db, name));
  }

  fireDue(): void {
    const { batch } = this.#table;
    const { now, surroundings } = batch;
    if (now < this.#lastTickAt) this.#dropFiringsFromTheFuture();
    this.#lastTickAt = now;
    for (const schedule of this.#byName.values()) {
      const { name, nextAt, lastJob, definition } = schedule;
      if (nextAt === null || nextAt > now || this.#firing.has(schedule)) continue;
      if (!definition.overlap && lastJob !== null && this.#table.byId.has(lastJob)) {
        surroundings.log.warn({ schedule: name }, 'firing skipped: the last job is unfinished');
      } else if (definition.catchUp || now - nextAt <= missedAfterMs) {
        this.#firing.add(schedule);
        batch.inBackground(this.#fire(schedule));
        continue;
      }
      this.#planNext(schedule);
    }
  }

  /** The firing stays due where the grid cannot take the job just now, or the schedule is replaced meanwhile. */
  async *#fire(schedule: Schedule): Steps {
    const { name, definition } = schedule;
    const { batch } = this.#table;
    const [origin, firedAt] = [{ ...originOf(schedule, definition.tasks, false), schedule: name }, batch.now];
    const isCurrent = (): boolean => this.#byName.get(name) === schedule;
    try {
      // The clock may have been put back since the tick, and may be again between two steps.
      if (schedule.nextAt! > firedAt) return;
      const id = yield* this.#submissions.fire({ name, ...definition.plan }, origin, isCurrent);
      if (id === undefined) return;
      [schedule.lastJob, schedule.lastAt] = [id, firedAt];
      this.#putOff.delete(schedule);
      this.#planNext(schedule, Math.max(firedAt, batch.now));
      if (batch.now < firedAt) this.#dropFiringsFromTheFuture();
    } catch (error) {
      if (!(error instanceof GridError)) throw error;
      if (!this.#putOff.has(schedule))
        batch.surroundings.log.warn({ schedule: name }, `firing put off: ${error.message}`);
      this.#putOff.add(schedule);
    } finally {
      this.#firing.delete(schedule);
    }
  }

  /**
   * A clock that is put back a little must repeat no firing. But one that was far ahead, and has been corrected,
   * must not leave a schedule waiting for that future.
   */
  #dropFiringsFromTheFuture(): void {
    for (const schedule of this.#byName.values()) {
      const { cron, timezone } = schedule.definition;
      const latest = nextFiring(cron, timezone, this.#table.batch.now + smallCorrectionMs) ?? Infinity;
      if ((schedule.nextAt ?? 0) > latest) this.#planNext(schedule);
    }
  }

  #planNext(schedule: Schedule, after = this.#table.batch.now): void {
    const { batch } = this.#table;
    schedule.nextAt = nextFiring(schedule.definition.cron, schedule.definition.timezone, after);
    batch.write((db) => recordFiring(db, schedule));
  }
}
