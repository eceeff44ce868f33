import { limits, type AgentMessage } from '@idlegrid/protocol';
import type { Piece } from './outbox.ts';

type Message<Type> = Extract<AgentMessage, { type: Type }>;
export type LeaseMessage = Extract<AgentMessage, { lease: string }>;

/** What was said of leases, pieces aside, while there was no connection. */
export class Backlog {
  readonly #logs: Message<'log'>[] = [];
  #logLength = 0;
  /** Each lease's latest. */
  readonly #checkpoints = new Map<string, Message<'checkpoint'>>();
  readonly #releases: Message<'release'>[] = [];

  add(message: AgentMessage): void {
    if (message.type === 'checkpoint') this.#checkpoints.set(message.lease, message);
    if (message.type === 'release') this.#releases.push(message);
    if (message.type === 'log' && (this.#logLength += message.text.length) <= limits.logBytesPerJob) {
      this.#logs.push(message);
    }
  }

  /** Puts it around the unanswered pieces. A checkpoint stands before its record's outcome, and a release last. */
  around(pieces: Piece[]): LeaseMessage[] {
    const checkpoints = new Map(this.#checkpoints);
    const reports = pieces.flatMap((piece): LeaseMessage[] => {
      const checkpoint = checkpoints.get(piece.lease);
      if (!checkpoint || checkpoint.index >= piece.first + piece.count) return [piece];
      checkpoints.delete(piece.lease);
      return [checkpoint, piece];
    });
    return [...this.#logs, ...reports, ...checkpoints.values(), ...this.#releases];
  }
}
