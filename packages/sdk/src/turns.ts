/** Lets only so many actions run at a time. The rest wait, in order. */
export class Turns {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(atOnce: number) {
    this.#free = atOnce;
  }

  async take<T>(action: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((start) => this.#waiting.add(start));
    try {
      return await action();
    } finally {
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next();
      else this.#free++;
    }
  }
}
