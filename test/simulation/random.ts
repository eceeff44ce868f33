/** The only source of chance in a run. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = mix(seed);
  }

  /** From 0 up to 1. */
  readonly next = (): number => mix((this.#state = (this.#state + 0x9e3779b9) | 0)) / 2 ** 32;

  readonly id = (): string => [0, 1].map(() => (this.next() * 2 ** 32).toString(16).padStart(8, '0')).join('');

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return Math.floor(least + this.next() * (most - least + 1));
  }

  chance(share: number): boolean {
    return this.next() < share;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }

  some<T>(least: number, most: number, make: (place: number) => T): T[] {
    return Array.from({ length: this.between(least, most) }, (_, place) => make(place));
  }
}

/** Scatters 32 bits, so that numbers which are close give ones which are not. */
export function mix(bits: number): number {
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}
