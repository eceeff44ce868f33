// The one writer. It gathers the events at hand, applies them to the grid, commits once, and only then replies.
// Memory so runs ahead of the database for the length of one batch. If that batch fails, memory is thrown away.
import { EventEmitter } from 'node:events';
import { every, GridError, messageOf } from '@idlegrid/basics';
import { Refusal } from '@idlegrid/protocol';
import { findLatestPolicy } from '../store/policies.ts';
import type { Store } from '../store/store.ts';
import { deliver } from './delivery.ts';
import { dispatch } from './dispatch.ts';
import { Batch, Grid, type Surroundings } from './grid.ts';
import { LeasedRecords } from './leased-records.ts';
import { fail, gridError, settle } from './lifecycle.ts';
import type { Job } from './model.ts';
import { recover } from './recovery.ts';
import { onTick, tickMs } from './tick.ts';

/** It refuses by throwing a GridError, which it must do before it changes anything. */
type Handler<T> = (grid: Grid) => T | Promise<T>;

interface Event {
  handler: Handler<unknown>;
  needsCommittedState: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const longestTimerMs = 60_000;
const reloadAfterMs = 1000;

export class Scheduler extends EventEmitter<{
  /** These jobs' changes are committed. */
  moved: [jobs: Batch['moved']];
  /** This map needs its input fetched. */
  feed: [job: Job];
}> {
  readonly store: Store;
  readonly surroundings: Surroundings;
  #loaded: { grid: Grid; records: LeasedRecords; timers: Set<() => void> } | undefined;
  #queue: Event[] = [];
  #draining: Promise<void> | undefined;
  #stopped = false;
  #stopTimer = (): void => {};

  constructor(store: Store, surroundings: Surroundings) {
    super();
    this.store = store;
    this.surroundings = surroundings;
  }

  get isRunning(): boolean {
    return this.#loaded !== undefined;
  }

  /** For looking only. It may be one uncommitted batch ahead of the database. */
  get grid(): Grid {
    return this.#state.grid;
  }

  get records(): LeasedRecords {
    return this.#state.records;
  }

  async start(): Promise<void> {
    const { clock } = this.surroundings;
    const timers = new Set<() => void>();
    const later = (ms: number, handler: () => void): void => {
      // Handlers check the calendar when they run, so a long wait is cut short in case the clock is set meanwhile.
      const cancel = clock.after(Math.min(Math.max(ms, 1), longestTimerMs), () => {
        timers.delete(cancel);
        // A timer that was set during recovery may fire before events are taken.
        if (this.#loaded) this.post(handler);
        else later(tickMs, handler);
      });
      timers.add(cancel);
    };
    const grid = new Grid(this.surroundings, this.store.db, await findLatestPolicy(this.store.db), later);
    const loaded = { grid, records: new LeasedRecords(this.store.db), timers };
    try {
      await recover(grid);
      await this.#commit(grid);
    } catch (error) {
      for (const cancel of timers) cancel();
      throw error;
    }
    this.#loaded = loaded;
    if (this.#stopped) return this.#unload();
    await this.#announce();

    let tickedMs = clock.elapsedMs();
    const tick = (): void => {
      const lateMs = grid.nowMs - tickedMs - tickMs;
      tickedMs = grid.nowMs;
      onTick(grid, Math.max(0, lateMs > 1000 ? tickMs : tickMs + lateMs), lateMs > 1000 ? lateMs : 0);
    };
    this.#stopTimer = every(clock, tickMs, () => this.post(tick));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#draining;
    this.#unload();
  }

  /** Settles once the handler's changes are committed. */
  apply<T>(handler: Handler<T>): Promise<T> {
    return this.#enqueue(handler, false);
  }

  /** For a handler that reads from the database what an earlier event of its batch could have changed. */
  applyAfterCommit<T>(handler: Handler<T>): Promise<T> {
    return this.#enqueue(handler, true);
  }

  /** For an event that nobody waits for. It can fail only with its whole batch, which is logged. */
  post(handler: Handler<void>): void {
    this.apply(handler).catch(() => {});
  }

  get #state(): { grid: Grid; records: LeasedRecords } {
    if (this.#loaded) return this.#loaded;
    throw this.#unavailable();
  }

  #unavailable(): Refusal {
    return new Refusal(503, this.#stopped ? 'it is stopping' : 'it cannot use its database just now');
  }

  #enqueue<T>(handler: Handler<T>, needsCommittedState: boolean): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (this.#stopped || !this.#loaded) throw this.#unavailable();
      this.#queue.push({ handler, needsCommittedState, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      // One turn of the event loop lets every waiting socket add its event to the batch.
      await new Promise<void>((resolve) => this.surroundings.clock.after(0, resolve));
      const cut = this.#queue.findIndex((event, place) => place > 0 && event.needsCommittedState);
      const events = this.#queue.splice(0, cut === -1 ? Infinity : cut);
      try {
        await this.#runBatch(events);
      } catch (error) {
        const refusal = new Refusal(503, `the coordinator could not save its work: ${messageOf(error)}`);
        for (const event of [...events, ...this.#queue.splice(0)]) event.reject(refusal);
        this.#reload(error);
      }
    }
    this.#draining = undefined;
  }

  async #runBatch(events: Event[]): Promise<void> {
    const { grid } = this.#state;
    grid.now = this.surroundings.clock.epochMs();
    grid.nowMs = this.surroundings.clock.elapsedMs();
    const replies: (() => void)[] = [];
    for (const event of events) {
      try {
        const value = await event.handler(grid);
        replies.push(() => event.resolve(value));
      } catch (error) {
        if (!(error instanceof GridError)) throw error;
        replies.push(() => event.reject(error));
      }
      settle(grid);
    }
    await this.#commit(grid);
    for (const reply of replies) reply();
    await this.#announce();
  }

  async #commit(grid: Grid): Promise<void> {
    settle(grid);
    dispatch(grid);
    const { changes } = grid.batch;
    if (!changes.isEmpty) await this.store.write((db) => changes.writeTo(db));
  }

  async #announce(): Promise<void> {
    const { grid, records } = this.#state;
    const { batch } = grid;
    grid.batch = new Batch();
    for (const [job, error] of await deliver(batch, records))
      this.post(() => fail(grid, job, gridError(error.message)));
    for (const handler of batch.afterCommit) this.applyAfterCommit(handler).catch(() => {});
    if (batch.moved.size > 0) this.emit('moved', batch.moved);
    for (const job of batch.toFeed) this.emit('feed', job);
  }

  /** Agents reconnect by themselves, and resend what was not answered. */
  #reload(error: unknown): void {
    this.surroundings.log.error({ err: error }, 'nothing of the last batch was kept; reloading from the database');
    this.#unload();
    if (this.#stopped) return;
    this.#stopTimer = this.surroundings.clock.after(reloadAfterMs, () => {
      this.start().catch((next: unknown) => this.#reload(next));
    });
  }

  #unload(): void {
    this.#stopTimer();
    for (const cancel of this.#loaded?.timers ?? []) cancel();
    for (const agent of this.#loaded?.grid.agents.values() ?? []) agent.connection?.wire.close();
    this.#loaded = undefined;
  }
}
