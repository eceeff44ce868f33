import { Ration } from '../common/ration.ts';
import type { Writer } from '../writer/index.ts';

const atOnce = 4;

/** Does long work outside the writer, for a few items at once. Work whose item is no longer wanted is stopped. */
export class Workers<Item> {
  readonly #ration = new Ration(atOnce);
  /** By team, in the order of their turns. */
  readonly #waiting = new Map<string, Set<Item>>();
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

  add(team: string, item: Item): void {
    if (this.#isStopped || this.#underWay.has(item)) return;
    this.#waiting.getOrInsertComputed(team, () => new Set()).add(item);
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
    for (const [team, items] of this.#waiting) {
      if (this.#ration.roomFor(team) === 0) continue;
      const item = items.values().next().value!;
      items.delete(item);
      // The team goes to the end of the line, where this loop meets it again.
      this.#waiting.delete(team);
      if (items.size > 0) this.#waiting.set(team, items);
      if (this.#isWanted(item)) this.#start(team, item);
    }
  }

  #start(team: string, item: Item): void {
    const work = new AbortController();
    this.#underWay.set(item, work);
    this.#ration.take(team);
    void this.#work(item, work.signal).then(() => {
      this.#underWay.delete(item);
      this.#ration.giveBack(team);
      this.#advance();
    });
  }
}
