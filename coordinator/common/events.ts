const none: readonly never[] = [];

/** Things that a room has changed, for the rooms above it to catch up with. Each is told once, however often it changes. */
export class Events<Thing> {
  readonly #things = new Set<Thing>();

  get isEmpty(): boolean {
    return this.#things.size === 0;
  }

  add(thing: Thing): void {
    this.#things.add(thing);
  }

  /** Goes on with those that are added meanwhile. Those that the reader leaves stay for the next. */
  take(): Iterable<Thing> {
    return this.isEmpty ? none : this.#takeEach();
  }

  *#takeEach(): Generator<Thing> {
    for (const thing of this.#things) {
      this.#things.delete(thing);
      yield thing;
    }
  }
}
