// Work that a task starts and does not await can still throw. Node would stay for it, so outcomes wait for it too.
import { createHook } from 'node:async_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '@idlegrid/basics/units';
import { isAnyInProgress } from './context.ts';

const patienceMs = 3000;
const pauseMs = 10;

export class Leftovers {
  /** The agent's orders. It alone keeps an idle runner alive. */
  readonly #input: { ref(): void; unref(): void };
  readonly #log: (text: string) => void;
  /** How many timers, sockets and the like are active before the module loads, and once it has. */
  #bare = 0;
  #standing = 0;
  /** Timers, requests and the like that began since all was last quiet. Most tasks start none, and need no look. */
  #started = 0;
  /** Chunks that end together share one look. */
  #look: Promise<boolean> | undefined;
  /** Waiting for what does not end, such as an interval or a pool's connection, would slow every chunk. */
  #hasGivenUp = false;

  constructor(input: { ref(): void; unref(): void }, log: (text: string) => void) {
    this.#input = input;
    this.#log = log;
  }

  /** What `load` leaves active is no record's leftover. A promise that it rejected surfaces before this returns. */
  async aside<T>(load: () => Promise<T>): Promise<T> {
    this.#bare = activeCount();
    const loaded = await load();
    await nextTurn();
    this.#standing = activeCount();
    createHook({ init: () => this.#started++, trackPromises: false }).enable();
    return loaded;
  }

  /** Waits for the leftovers to end, and calls `onPause` every few milliseconds. Their errors surface meanwhile. */
  async settle(onPause: () => void): Promise<void> {
    const givesUpAtMs = performance.now() + patienceMs;
    await nextTurn();
    this.#started--; // That turn was one.
    // The work of a record in progress cannot be told from leftovers, so the last record to end waits for all.
    while (this.#started > 0 && !this.#hasGivenUp && !isAnyInProgress()) {
      const hasEnded = await (this.#look ??= this.#endSoon().finally(() => (this.#look = undefined)));
      if (hasEnded) return void (this.#started = 0);
      if (performance.now() >= givesUpAtMs) this.#giveUp();
      onPause();
    }
  }

  /**
   * Only an empty event loop shows that all has ended: Node's count leaves out readFile, writeFile, zlib and crypto.
   * The count has to do where the module keeps the loop busy, or would take an empty one for the process's end.
   */
  async #endSoon(): Promise<boolean> {
    if (this.#standing <= this.#bare && process.listenerCount('beforeExit') === 0) return this.#loopEmptiesSoon();
    const active = activeCount();
    if (active > this.#standing) return sleep(pauseMs, false);
    this.#standing = active;
    return true;
  }

  /** The loop must have turned since the last time, or Node would exit without a second `beforeExit`. */
  #loopEmptiesSoon(): Promise<boolean> {
    return new Promise((resolve) => {
      const answer = (isEmpty: boolean): void => {
        clearTimeout(timer);
        process.off('beforeExit', onEmpty);
        this.#input.ref();
        resolve(isEmpty);
      };
      const onEmpty = (): void => answer(true);
      const timer = setTimeout(answer, pauseMs, false).unref();
      process.on('beforeExit', onEmpty);
      this.#input.unref();
    });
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

function activeCount(): number {
  return process.getActiveResourcesInfo().length;
}
