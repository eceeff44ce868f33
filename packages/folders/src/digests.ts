// Short digests, and a map of them that lies outside the heap, so that a million files take little memory.
import { createHash } from 'node:crypto';

/** Twelve bytes, as a string with one character for each. */
export type Digest = string;
export const digestBytes = 12;

export function digestOf(text: string): Digest {
  return createHash('sha256').update(text).digest('binary').slice(0, digestBytes);
}

/** Its values all have one length, with one character for each byte. */
export class DigestMap {
  size = 0;
  readonly #rowBytes: number;
  #rows: Buffer;
  /** A hash table of row numbers, counted from 1. It is never more than half full. */
  #slots: Uint32Array;

  constructor(valueBytes: number, expectedSize = 0) {
    const capacity = Math.max(1024, expectedSize);
    this.#rowBytes = digestBytes + valueBytes;
    this.#rows = Buffer.alloc(capacity * this.#rowBytes);
    this.#slots = new Uint32Array(2 * capacity);
  }

  /** Each key, followed by its value. */
  get rows(): Buffer {
    return this.#rows.subarray(0, this.size * this.#rowBytes);
  }

  get(key: Digest): string | undefined {
    const end = this.#slots[this.#slotOf(key)]! * this.#rowBytes;
    return end === 0 ? undefined : this.#rows.toString('binary', end - this.#rowBytes + digestBytes, end);
  }

  set(key: Digest, value: string): void {
    if (2 * this.size === this.#slots.length) this.#grow();
    const row = (this.#slots[this.#slotOf(key)] ||= ++this.size);
    this.#rows.write(key + value, (row - 1) * this.#rowBytes, 'binary');
  }

  /** The slot that holds the key, or the free one where it belongs. */
  #slotOf(key: Digest): number {
    const hash = key.charCodeAt(0) | (key.charCodeAt(1) << 8) | (key.charCodeAt(2) << 16) | (key.charCodeAt(3) << 24);
    for (let slot = (hash >>> 0) % this.#slots.length; ; slot = (slot + 1) % this.#slots.length) {
      const row = this.#slots[slot]!;
      if (row === 0) return slot;
      if (this.#rows.readInt32LE((row - 1) * this.#rowBytes) === hash && this.#keyOf(row) === key) return slot;
    }
  }

  #keyOf(row: number): Digest {
    const start = (row - 1) * this.#rowBytes;
    return this.#rows.toString('binary', start, start + digestBytes);
  }

  #grow(): void {
    const rows = Buffer.alloc(2 * this.#rows.length);
    this.#rows.copy(rows);
    this.#rows = rows;
    this.#slots = new Uint32Array(2 * this.#slots.length);
    for (let row = 1; row <= this.size; row++) this.#slots[this.#slotOf(this.#keyOf(row))] = row;
  }
}
