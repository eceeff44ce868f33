import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside any component. */
export class Shared<T> {
  readonly #listeners = new Set<() => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set value(value: T) {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  /** Returns the function that stops it. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useShared<T>(shared: Shared<T>): T {
  const [, redraw] = useState({});
  useLayoutEffect(() => shared.listen(() => redraw({})), [shared]);
  return shared.value;
}
