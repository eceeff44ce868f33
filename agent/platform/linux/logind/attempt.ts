// Whatever we listen to can hang, die or be missing. An attempt is one connection's life, with a deadline on every
// answer. When it fails, all that it opened is closed and another attempt follows.
import { once } from 'node:events';
import { connect, type NetConnectOpts, type Socket } from 'node:net';

const answerMs = 5000;
const longestRetryMs = 10_000;

/** Nothing is there to talk to, as opposed to something that is there and does not answer. */
export class Absent extends Error {}

export class HungUp extends Error {}

export class Attempt {
  readonly #controller = new AbortController();
  readonly #onFailure: (error: unknown) => void;

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  get over(): boolean {
    return this.#controller.signal.aborted;
  }

  onEnd(cleanUp: () => void): void {
    if (this.over) cleanUp();
    else this.#controller.signal.addEventListener('abort', cleanUp);
  }

  end(): void {
    this.#controller.abort();
  }

  readonly fail = (error: unknown): void => {
    if (this.over) return;
    this.end();
    this.#onFailure(error);
  };

  /** An answer that comes after the attempt's end is never acted on. */
  async answer<T>(from: string, answer: PromiseLike<T>): Promise<T> {
    const deadline = setTimeout(() => this.fail(new Error(`${from} does not answer`)), answerMs).unref();
    try {
      const value = await answer;
      this.#controller.signal.throwIfAborted();
      return value;
    } finally {
      clearTimeout(deadline);
    }
  }

  /** The attempt fails when this connection closes. */
  async connect(to: string, address: NetConnectOpts): Promise<Socket> {
    const socket = connect(address);
    this.onEnd(() => socket.destroy());
    await this.answer(to, once(socket, 'connect')).catch(({ code }: NodeJS.ErrnoException) => {
      const Failure = code === 'ENOENT' || code === 'ECONNREFUSED' ? Absent : Error;
      throw new Failure(`${to} cannot be reached (${code})`);
    });
    socket.on('error', () => {});
    socket.on('close', () => this.fail(new HungUp(`${to} closed the connection`)));
    return socket;
  }

  /** Runs the step now and then again, with a pause between two runs. */
  async repeat(pauseMs: number, step: () => Promise<void>): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    this.onEnd(() => clearTimeout(timer));
    const run = async (): Promise<void> => {
      await step();
      if (!this.over) timer = setTimeout(() => void run().catch(this.fail), pauseMs);
    };
    await run();
  }
}

/** `open` settles once the source is being watched. Returns the function that stops trying. */
export function keepTrying(open: (attempt: Attempt) => Promise<void>, onFailure: (error: unknown) => void): () => void {
  let attempt: Attempt;
  let retry: NodeJS.Timeout | undefined;
  let failures = 0;
  const start = (): void => {
    const startedMs = performance.now();
    attempt = new Attempt((error) => {
      if (performance.now() - startedMs > longestRetryMs) failures = 0;
      retry = setTimeout(start, Math.min(longestRetryMs, 250 * 2 ** failures++));
      onFailure(error);
    });
    open(attempt).catch(attempt.fail);
  };
  start();
  return () => {
    clearTimeout(retry);
    attempt.end();
  };
}
