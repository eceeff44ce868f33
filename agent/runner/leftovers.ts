// Work that a task starts and does not await can still throw. Node would stay for it, so outcomes wait for it too.
import { createHook } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatDuration } from '@idlegrid/basics/units';
import { currentAttempt, isAnyInProgress } from './context.ts';

const patienceMs = 3000;
const pauseMs = 10;

/** A timer, a socket or the like, which keeps Node's event loop alive until it ends or `unref` is called. */
interface Handle {
  ref(): void;
  unref(): void;
  hasRef?(): boolean | undefined;
}

export class Leftovers {
  /** The agent's orders. It alone keeps an idle runner alive. */
  readonly #input: Handle;
  readonly #log: (text: string) => void;
  /** What the module's top level has open, by async id. It is meant to last, so it is not waited for. */
  readonly #lasting = new Map<number, Handle>();
  /** Timers, requests and the like that began since all was last quiet. Most tasks start none, and need no look. */
  #started = 0;
  /** Chunks that end together share one look. */
  #look: Promise<boolean> | undefined;
  #hasNotedLasting = false;
  /** Waiting for what does not end, such as an interval or a pool's connection, would slow every chunk. */
  #hasGivenUp = false;

  constructor(input: Handle, log: (text: string) => void) {
    this.#input = input;
    this.#log = log;
  }

  /** What `load` leaves open is no record's leftover. A promise that it rejected surfaces before this returns. */
  async aside<T>(load: () => Promise<T>): Promise<T> {
    createHook({
      init: (id, type, _trigger, resource) => {
        this.#started++;
        if (type !== 'Immediate' && !currentAttempt() && 'hasRef' in resource)
          this.#lasting.set(id, resource as Handle);
      },
      destroy: (id) => this.#lasting.delete(id),
      trackPromises: false,
    }).enable();
    const loaded = await load();
    await nextTurn();
    return loaded;
  }

  /** Waits for the leftovers to end, and calls `onPause` every few milliseconds. Their errors surface meanwhile. */
  async settle(onPause: () => void): Promise<void> {
    const givesUpAtMs = performance.now() + patienceMs;
    await nextTurn();
    this.#started--; // That turn was one.
    // The work of a record in progress cannot be told from leftovers, so the last record to end waits for all.
    while (this.#started > 0 && !this.#hasGivenUp && !isAnyInProgress()) {
      const hasEnded = await (this.#look ??= this.#loopEmptiesSoon().finally(() => (this.#look = undefined)));
      if (hasEnded) return void (this.#started = 0);
      if (performance.now() >= givesUpAtMs) this.#giveUp();
      onPause();
    }
  }

  /**
   * Only an empty event loop shows that all has ended: Node's list of what is active leaves out files, zlib and crypto.
   * The loop must have turned since the last time, or Node would exit without a second `beforeExit`.
   */
  #loopEmptiesSoon(): Promise<boolean> {
    const lasting = [...this.#lasting.values()].filter((handle) => handle.hasRef!());
    if (lasting.length > 0) this.#noteLasting();
    const handles = [this.#input, ...lasting];
    // The task's own listeners would take an empty loop for the end of its process.
    const listeners = process.rawListeners('beforeExit');
    return new Promise((resolve) => {
      const answer = (isEmpty: boolean): void => {
        clearTimeout(timer);
        process.off('beforeExit', onEmpty);
        for (const listener of listeners) process.on('beforeExit', listener);
        for (const handle of handles) handle.ref();
        resolve(isEmpty);
      };
      const onEmpty = (): void => answer(true);
      const timer = setTimeout(answer, pauseMs, false).unref();
      process.removeAllListeners('beforeExit').on('beforeExit', onEmpty);
      for (const handle of handles) handle.unref();
    });
  }

  #noteLasting(): void {
    if (this.#hasNotedLasting) return;
    this.#hasNotedLasting = true;
    this.#log(
      "[The module's top level keeps a timer or a connection open. That is not waited for, so an error from it " +
        'after the last record goes unseen. Await all that you send through it.]\n',
    );
  }

  #giveUp(): void {
    if (this.#hasGivenUp) return;
    this.#hasGivenUp = true;
    this.#log(
      `[The task left a timer, a connection or other work running for over ${formatDuration(patienceMs)}. ` +
        'It is no longer waited for, so an error from it after the last record goes unseen. Await it or end it.]\n',
    );
  }
}
