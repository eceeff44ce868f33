import { only, RangeSet, sizeOf, type Range } from './ranges.ts';

/** What has befallen one record. A record with a history is always leased by itself. */
export interface History {
  /** Failed attempts that count against its retries. */
  charges: number;
  /** The agents on which it failed. */
  failedOn: string[];
  /** It has brought a runner down, so it gets one to itself. */
  crashed: boolean;
  /** Its next attempt waits this long, which is until `notBefore` unless the clock is set back. */
  delayMs: number;
  notBefore: number;
  checkpointed: boolean;
  /** Yields that cost it real work since its last checkpoint. */
  yields: number;
}

/**
 * Where each record of one job stands. A record is done, or under a live lease, or queued in one of:
 * `fresh`, `suspects` (ranges in which a runner crashed), `singles`, or `resting` until its retry delay is over.
 */
export class Backlog {
  readonly done = new RangeSet();
  readonly fresh = new RangeSet();
  readonly histories = new Map<number, History>();
  readonly singles = new Set<number>();
  readonly resting = new Set<number>();
  suspects: Range[] = [];

  get hasQueued(): boolean {
    return this.fresh.size > 0 || this.singles.size > 0 || this.suspects.length > 0;
  }

  /** Queues records that are not done. Returns those that must rest first. */
  queue(range: Range, now: number): number[] {
    this.fresh.add(range);
    const indexes = this.#withHistory(range);
    for (const index of indexes) {
      this.fresh.remove(only(index));
      const history = this.histories.get(index)!;
      history.notBefore = Math.min(history.notBefore, now + history.delayMs);
      (history.notBefore > now ? this.resting : this.singles).add(index);
    }
    return indexes.filter((index) => this.resting.has(index));
  }

  /** Marks the fresh records of a range as suspect. */
  suspect(range: Range): void {
    const others = new RangeSet();
    for (const gap of this.fresh.gapsIn(range)) others.add(gap);
    this.suspects.push(...others.gapsIn(range));
    this.fresh.remove(range);
  }

  /** Takes a range out of every queue. */
  take(range: Range): void {
    this.fresh.remove(range);
    for (const index of this.#withHistory(range)) {
      this.singles.delete(index);
      this.resting.delete(index);
    }
    if (this.suspects.length === 0) return;
    this.suspects = this.suspects
      .flatMap(({ first, end }) => [
        { first, end: Math.min(end, range.first) },
        { first: Math.max(first, range.end), end },
      ])
      .filter((rest) => sizeOf(rest) > 0);
  }

  /** Returns the records whose history ends here. */
  finish(range: Range): number[] {
    this.take(range);
    this.done.add(range);
    const indexes = this.#withHistory(range);
    for (const index of indexes) this.histories.delete(index);
    return indexes;
  }

  #withHistory({ first, end }: Range): number[] {
    if (this.histories.size === 0) return [];
    if (this.histories.size < end - first)
      return [...this.histories.keys()].filter((index) => index >= first && index < end);
    return Array.from({ length: end - first }, (_, place) => first + place).filter((index) =>
      this.histories.has(index),
    );
  }
}
