import { closeSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type * as z from 'zod';
import { mayBeHeld, retryWhileHeld } from '@idlegrid/basics/held-files';

/** One small value in a JSON file, which is replaced whole or not at all. */
export class Saved<Value> {
  /** Undefined where the file is missing or damaged. */
  value: Value | undefined;
  readonly #path: string;
  #isOnDisk = true;

  constructor(path: string, schema: z.ZodType<Value>) {
    this.#path = path;
    try {
      this.value = schema.parse(JSON.parse(readFileSync(path, 'utf8')));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== undefined && code !== 'ENOENT') throw error;
    }
  }

  /** Where the disk refuses it, this throws, and the value holds until the agent ends. */
  save(value: Value): void {
    if (this.#isOnDisk && isDeepStrictEqual(value, this.value)) return;
    this.value = value;
    this.#isOnDisk = false;
    try {
      this.#write();
    } catch (error) {
      if (!mayBeHeld(error)) throw error;
      // To wait here would delay a yield. If every try fails, the next save writes the value.
      retryWhileHeld(this.#path, () => this.#write()).catch(() => {});
    }
  }

  #write(): void {
    const draft = openSync(`${this.#path}.new`, 'w', 0o600);
    try {
      writeFileSync(draft, JSON.stringify(this.value));
      fsyncSync(draft);
    } finally {
      closeSync(draft);
    }
    renameSync(`${this.#path}.new`, this.#path);
    this.#isOnDisk = true;
  }
}
