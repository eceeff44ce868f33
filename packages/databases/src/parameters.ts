// A URL's parameters. Each must be taken by code that understands it, and the rest are refused, so none is dropped.
// No message repeats a value, since any of them may be a secret.
import { readFileSync } from 'node:fs';
import { GridError } from '@idlegrid/basics';

interface Parameter {
  value: string;
  /** How messages name it. */
  label: string;
}

export class Parameters {
  readonly #given = new Map<string, Parameter>();
  readonly #taken = new Set<string>();

  /** `keyOf` gives one key to all the spellings of a name. */
  constructor(query: string, keyOf = (name: string): string => name) {
    let previous = '';
    for (const pair of query.split('&').filter(Boolean)) {
      const [name = '', ...rest] = pair.split('=').map(decodeURIComponent);
      const [key, value] = [keyOf(name), rest.join('=')];
      // After an & that was not encoded, the rest of a password passes for a name.
      const label = /password/i.test(previous) ? 'the parameter after the password' : `the parameter ${name}`;
      if ((this.#given.get(key)?.value ?? value) !== value) {
        throw new GridError(`The database URL gives ${label} twice. Keep one.`);
      }
      this.#given.set(key, { value, label });
      previous = name;
    }
  }

  /** Supplies a value where none was given so far. */
  fallBack(key: string, value: string | undefined, label: string): void {
    if (value && !this.has(key)) this.#given.set(key, { value, label });
  }

  /** An empty value counts as none. */
  has(key: string): boolean {
    return Boolean(this.#given.get(key)?.value);
  }

  text(key: string): string | undefined {
    this.#taken.add(key);
    return this.#given.get(key)?.value || undefined;
  }

  /** What the value means, whatever its case. */
  meaning<T>(key: string, meanings: Record<string, T>): T | undefined {
    const value = this.text(key)?.toLowerCase();
    if (value === undefined) return undefined;
    const found = Object.entries(meanings).find(([word]) => word.toLowerCase() === value);
    if (!found) throw this.refusal(key, `Give it one of: ${Object.keys(meanings).join(', ')}.`);
    return found[1];
  }

  oneOf<Word extends string>(key: string, words: readonly Word[]): Word | undefined {
    return this.meaning(key, Object.fromEntries(words.map((word) => [word, word])));
  }

  flag(key: string): boolean | undefined {
    return this.meaning(key, { true: true, false: false, 1: true, 0: false });
  }

  /** In milliseconds, and no more than a timer can wait. */
  duration(key: string, unitMs: number): number | undefined {
    const value = this.text(key);
    if (value === undefined) return undefined;
    if (!/^\d+$/.test(value)) throw this.refusal(key, 'Give it a whole number.');
    return Math.min(Number(value) * unitMs, 2 ** 31 - 1);
  }

  /** The contents of the file that it names. */
  file(key: string): string | undefined {
    const path = this.text(key);
    try {
      return path && readFileSync(path, 'utf8');
    } catch (error) {
      throw this.refusal(key, `The file that it names cannot be read (${(error as NodeJS.ErrnoException).code}).`);
    }
  }

  refusal(key: string, reason: string): GridError {
    return new GridError(`Cannot connect to the database with ${this.#given.get(key)!.label}. ${reason}`);
  }

  refuseTheRest(): void {
    const key = [...this.#given.keys()].find((each) => !this.#taken.has(each));
    if (key === undefined) return;
    throw this.refusal(key, 'Idlegrid does not support it. Remove it, or use one that docs/databases.md lists.');
  }
}
