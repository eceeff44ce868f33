// An error that nothing caught ends the runner, as it ends plain Node. This file says who is to bear it.
//
//   It comes from a record that the agent has no result for   The runner crashes and keeps its unsent outcomes back. The
//                                                             scheduler runs those again, and charges one that fails alone.
//   It comes from a reported result, or from the top level    No record can be rejected for it, so its job is broken.
import type { TaskError } from '@idlegrid/protocol/lines';
import type { ChunkRun } from './chunk-run.ts';
import { currentAttempt, type Attempt } from './context.ts';
import { describeError } from './failures.ts';
import { cut } from './results.ts';
import type { Send } from './wire.ts';

interface LateError {
  error: TaskError;
  /** The attempt that started the work which threw. */
  origin: Attempt | undefined;
}

export class LateErrors {
  readonly #runs: Set<ChunkRun>;
  readonly #send: Send;
  /** One that came between chunks, when there was no lease to report it under. */
  #unreported: LateError | undefined;

  constructor(runs: Set<ChunkRun>, send: Send) {
    this.#runs = runs;
    this.#send = send;
  }

  onUncaught(thrown: unknown): void {
    this.#unreported ??= { error: describeError(thrown), origin: currentAttempt() };
    this.report();
  }

  /** Ends the runner, if there is an error to report and a chunk to report it under. */
  report(): void {
    if (!this.#unreported || this.#runs.size === 0) return;
    const { error, origin } = this.#unreported;
    const own = [...this.#runs].filter(({ order }) => !origin || order.job === origin.host.order.job);
    const whose = own.length > 0 ? 'Nothing caught this error' : `Job ${origin?.host.order.job} left this error behind`;
    this.#send({ type: 'log', lease: own[0]?.order.lease, text: `${whose}: ${error.stack ?? error.message}\n` });
    if (!origin || (!origin.failed && origin.host.hasHandedOver(origin.index))) {
      const message = cut(`Work that the task did not await failed, too late to reject a record: ${error.message}`);
      for (const { order } of own) this.#send({ type: 'broken', lease: order.lease, error: { ...error, message } });
    }
    this.crash(error);
  }

  crash(error: TaskError): never {
    // Any of the unsent outcomes may be the one at fault.
    this.#runs.clear();
    this.#send({ type: 'dying', error });
    process.exit(1);
  }
}
