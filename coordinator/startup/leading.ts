// A coordinator either leads, and runs its services, or stands by and asks for the lead twice a second.
// It keeps nothing from one term to the next.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@idlegrid/basics';
import type { Logger } from 'pino';
import type { Gate, RunningServices } from '../api/gate.ts';
import type { Database, Store, Term } from '../store/store.ts';

interface LeadingParts {
  database: Database;
  gate: Gate;
  log: Logger;
  serve(store: Store): Promise<RunningServices>;
}

const askEveryMs = 500;
const standingBy = 'it is a standby';

export class Leading implements AsyncDisposable {
  readonly #parts: LeadingParts;
  readonly #stopping = new AbortController();
  #running: Promise<void> | undefined;
  #current: { term: Term; services: RunningServices } | undefined;
  /** What was last logged about waiting, so that a long wait makes one line. */
  #logged: string | undefined;

  constructor(parts: LeadingParts) {
    this.#parts = parts;
  }

  /** Says whether it leads at once. Only this first try throws. */
  async start(): Promise<boolean> {
    await this.#askForLead();
    const leads = this.#current !== undefined;
    this.#running = this.#run();
    return leads;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    for (;;) {
      if (this.#current) await this.#serveOut(this.#current.term, this.#current.services);
      await sleep(askEveryMs, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      await this.#askForLead().catch((error: unknown) => {
        this.#parts.gate.shut('it cannot use its database just now');
        this.#logOnce('error', messageOf(error));
      });
    }
  }

  async #askForLead(): Promise<void> {
    const { database, gate, log } = this.#parts;
    const term = await database.lead();
    if (!term) {
      gate.shut(standingBy);
      return this.#logOnce('info', 'standing by');
    }
    try {
      const services = await this.#parts.serve(term.store);
      this.#current = { term, services };
    } catch (error) {
      await term.store.close();
      throw error;
    }
    gate.open(this.#current.services);
    this.#logged = undefined;
    log.info('leading');
  }

  /** Returns once the term is over, whether it was lost or this coordinator is stopping. */
  async #serveOut({ store, lost }: Term, services: RunningServices): Promise<void> {
    const { gate, log } = this.#parts;
    const onLost = (): void => {
      gate.shut(standingBy);
      // At once, so that a request whose query has just failed is cut off and sent again, instead of refused.
      gate.dropConnections();
      log.warn({ reason: messageOf(lost.reason) }, 'lost the lead');
    };
    if (lost.aborted) onLost();
    lost.addEventListener('abort', onLost);
    const over = AbortSignal.any([lost, this.#stopping.signal]);
    if (!over.aborted) await once(over, 'abort');
    if (!lost.aborted) gate.shut('it is stopping');
    await services[Symbol.asyncDispose]();
    lost.removeEventListener('abort', onLost);
    gate.dropConnections();
    await store.close();
    this.#current = undefined;
  }

  #logOnce(level: 'info' | 'error', message: string): void {
    if (message !== this.#logged) this.#parts.log[level](message);
    this.#logged = message;
  }
}
