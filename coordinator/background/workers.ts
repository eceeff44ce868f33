import type { Writer } from '../writer/index.ts';

const atOnce = 4;

/** Does long work outside the writer, for a few items at once. Work whose item is no longer wanted is stopped. */
export class Workers<Item> {
  readonly #waiting = new Set<Item>();
  readonly #underWay = new Map<Item, AbortController>();
  readonly #isWanted: (item: Item) => boolean;
  readonly #work: (item: Item, signal: AbortSignal) => Promise<void>;
  #isStopped = false;

  constructor(
    writer: Writer,
    isWanted: (item: Item) => boolean,
    work: (item: Item, signal: AbortSignal) => Promise<void>,
  ) {
    this.#isWanted = isWanted;
    this.#work = work;
    writer.on('moved', () => this.#advance());
  }

  add(item: Item): void {
    if (this.#isStopped || this.#underWay.has(item)) return;
    this.#waiting.add(item);
    this.#advance();
  }

  stop(): void {
    this.#isStopped = true;
    this.#waiting.clear();
    for (const work of this.#underWay.values()) work.abort();
  }

  #advance(): void {
    // Work that outlived its job would keep its turn, and after a retry or a reload would spoil the new work.
    for (const [item, work] of this.#underWay) if (!this.#isWanted(item)) work.abort();
    for (const item of this.#waiting) {
      if (this.#underWay.size >= atOnce) return;
      this.#waiting.delete(item);
      if (!this.#isWanted(item)) continue;
      const work = new AbortController();
      this.#underWay.set(item, work);
      void this.#work(item, work.signal).then(() => {
        this.#underWay.delete(item);
        this.#advance();
      });
    }
  }
}
