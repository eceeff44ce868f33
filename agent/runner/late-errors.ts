// An error that nothing caught ends the runner, as it ends plain Node. This file says who is to bear it.
//
//   It comes from a record that the agent has no result for   The runner crashes and keeps its unsent outcomes back. The
//                                                             scheduler runs those again, and charges one that fails alone.
//   It comes from a reported result, or from the top level    No record can be rejected for it, so its job is broken.
//
// A job is also broken where the crash cuts short the work of reported results, which might have thrown too.
import type { TaskError } from '@idlegrid/protocol/lines';
import type { ChunkRun } from './chunk-run.ts';
import { currentAttempt, type Attempt } from './context.ts';
import { describeError } from './failures.ts';
import type { Leftovers } from './leftovers.ts';
import { cut } from './results.ts';
import type { Send } from './wire.ts';

interface LateError {
  error: TaskError;
  /** The attempt that started the work which threw. */
  origin: Attempt | undefined;
}

export class LateErrors {
  readonly #runs: Set<ChunkRun>;
  readonly #leftovers: Leftovers;
  readonly #send: Send;
  /** One that came between chunks, when there was no lease to report it under. */
  #unreported: LateError | undefined;

  constructor(runs: Set<ChunkRun>, leftovers: Leftovers, send: Send) {
    this.#leftovers = leftovers;
    this.#runs = runs;
    this.#send = send;
  }

  onUncaught(thrown: unknown): void {
    this.#unreported ??= { error: describeError(thrown), origin: currentAttempt() };
    this.report();
  }

  /** To exit outside a record's run is as much an error as to throw there. */
  onExit(status: number): void {
    if (currentAttempt()?.ended !== false) this.onUncaught(new Error(`The task exited with status ${status}.`));
  }

  /** Ends the runner, if there is an error to report and a chunk to report it under. */
  report(): void {
    if (!this.#unreported || this.#runs.size === 0) return;
    const { error, origin } = this.#unreported;
    const own = [...this.#runs].filter(({ order }) => !origin || order.job === origin.host.order.job);
    const whose = own.length > 0 ? 'Nothing caught this error' : `Job ${origin?.host.order.job} left this error behind`;
    this.#send({ type: 'log', lease: own[0]?.order.lease, text: `${whose}: ${error.stack ?? error.message}\n` });
    const isTooLate = !origin || (!origin.failed && origin.host.hasHandedOver(origin.index));
    const lingering = own.find((run) => run === origin?.host && run.state === 'lingering');
    if (isTooLate || own.some((run) => this.#leftovers.outliveResults(run))) {
      const message = cut(`Work that the task did not await failed, too late to reject a record: ${error.message}`);
      for (const { order } of own) this.#send({ type: 'broken', lease: order.lease, error: { ...error, message } });
    } else if (lingering) this.#send({ type: 'threw', lease: lingering.order.lease, error });
    this.crash(error);
  }

  crash(error: TaskError): never {
    // Any of the unsent outcomes may be the one at fault.
    this.#runs.clear();
    this.#send({ type: 'dying', error });
    process.exit(1);
  }
}
