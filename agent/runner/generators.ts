// A generator task gives any number of results. They leave the runner together, as their record's one outcome.
import { formatCount, formatSize } from '@idlegrid/basics/units';
import { limits } from '@idlegrid/protocol/limits';
import { RESULT_SEPARATOR } from '@idlegrid/protocol/lines';
import type { Attempt } from './context.ts';
import { cannotStore, Rejection } from './results.ts';

type AnyGenerator = Generator | AsyncGenerator;

const separator = String.fromCharCode(RESULT_SEPARATOR);

export const noGeneratorForFiles =
  "An --output with placeholders is one file for each record, so its task cannot be a generator. For several files, end the output in a slash, as in 'pages/{stem}/', and write them into context().out. For rows, use an output with no placeholders.";

export function isGenerator(value: unknown): value is AnyGenerator {
  const tag = tagOf(value);
  return tag === 'Generator' || tag === 'AsyncGenerator';
}

export function isGeneratorFunction(value: unknown): boolean {
  const tag = tagOf(value);
  return tag === 'GeneratorFunction' || tag === 'AsyncGeneratorFunction';
}

function tagOf(value: unknown): unknown {
  return (value as AnyGenerator & { [Symbol.toStringTag]?: unknown })?.[Symbol.toStringTag];
}

/** What a generator has yielded. Each value is written as it comes, since the task may go on to change it. */
export class Yielded {
  readonly #attempt: Attempt;
  readonly #toJson: (value: unknown) => string;
  readonly #texts: string[] = [];
  #bytes = 0;

  private constructor(attempt: Attempt, toJson: (value: unknown) => string) {
    this.#attempt = attempt;
    this.#toJson = toJson;
  }

  /** Runs a generator to its end. One that is synchronous meets no promise. */
  static from(
    generator: AnyGenerator,
    attempt: Attempt,
    toJson: (value: unknown) => string,
  ): Yielded | Promise<Yielded> {
    const yielded = new Yielded(attempt, toJson);
    if (Symbol.asyncIterator in generator) return yielded.#addAll(generator);
    for (const value of generator) yielded.#add(value);
    return yielded;
  }

  /** With no results, it is a skip. */
  get outcomeLine(): string {
    return `${this.#texts.join(separator)}\n`;
  }

  /** A call has one result, so it gets them as an array. */
  get array(): string {
    return `[${this.#texts.join(',')}]`;
  }

  async #addAll(generator: AsyncGenerator): Promise<this> {
    for await (const value of generator) this.#add(value);
    return this;
  }

  #add(value: unknown): void {
    if (value === undefined) return;
    this.#attempt.hasYielded = true;
    let text: string;
    try {
      text = this.#toJson(value);
    } catch (error) {
      throw new Rejection('InvalidResult', cannotStore(`Result ${formatCount(this.#texts.length + 1)}`, error));
    }
    this.#bytes += Buffer.byteLength(text) + Number(this.#texts.length > 0);
    if (this.#texts.push(text) <= limits.resultsPerRecord && this.#bytes <= limits.recordBytes) return;
    throw new Rejection(
      'InvalidResult',
      `One record may give ${formatCount(limits.resultsPerRecord)} results, and ${formatSize(limits.recordBytes)} in all. ` +
        'This one gives more. Split the record, or give a file.',
    );
  }
}
