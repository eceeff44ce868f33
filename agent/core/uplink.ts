import { isDeepStrictEqual } from 'node:util';
import type { AgentMessage, Capacity, CoordinatorMessage, Pace } from '@idlegrid/protocol';
import { Backlog } from './backlog.ts';
import { Connection, type ConnectionParts } from './connection.ts';
import type { Outbox } from './outbox.ts';

type Hello = Extract<AgentMessage, { type: 'hello' }>;

export interface UplinkParts extends Omit<ConnectionParts, 'onOpen'> {
  outbox: Outbox;
  introduction: Omit<Hello, 'type' | 'holds'>;
  leases(): { held: string[]; running: string[] };
}

/** Gets what the agent says to the coordinator, in order, however often the connection breaks. */
export class Uplink {
  readonly #parts: UplinkParts;
  readonly #connection: Connection;
  #backlog = new Backlog();
  #capacity: Capacity | undefined;

  constructor(parts: UplinkParts) {
    this.#parts = parts;
    this.#connection = new Connection({
      ...parts,
      onOpen: () => this.#greet(),
      onMessage: (message) => this.#onMessage(message),
    });
  }

  get pace(): Pace {
    return this.#connection.pace;
  }

  open(): void {
    this.#connection.open();
  }

  close(): void {
    this.#connection.close();
  }

  send(message: AgentMessage): void {
    if (message.type === 'piece') this.#parts.outbox.add(message);
    if (this.#connection.isOpen) this.#connection.send(message);
    else this.#backlog.add(message);
  }

  /** Each connection hears the capacity once, and then its changes. */
  report(capacity: Capacity): void {
    if (isDeepStrictEqual(capacity, this.#capacity)) return;
    this.#capacity = capacity;
    this.send({ type: 'capacity', capacity });
  }

  #onMessage(message: CoordinatorMessage): void {
    if (message.type === 'answer') this.#parts.outbox.remove(message.lease, message.first);
    this.#parts.onMessage(message);
  }

  #greet(): void {
    const { held, running } = this.#parts.leases();
    const reports = this.#backlog.around(this.#parts.outbox.pieces);
    this.#backlog = new Backlog();
    this.#capacity = undefined;
    const givenUp = new Set(reports.map(({ lease }) => lease)).difference(new Set(held));
    const send = (message: AgentMessage): void => this.#connection.send(message);
    send({ type: 'hello', ...this.#parts.introduction, holds: [...held, ...givenUp] });
    for (const lease of running) send({ type: 'started', lease });
    for (const report of reports) {
      send(report);
      if (report.type === 'release') givenUp.delete(report.lease);
    }
    // A release may have gone down with the last connection. One for a lease that has ended does no harm.
    for (const lease of givenUp) send({ type: 'release', lease, release: { cause: 'returned' } });
  }
}
