import { formatCount, GridError, messageOf, stringifyJson } from '@idlegrid/basics';
import { limits } from '@idlegrid/protocol';
import { excerpt } from '../columns.ts';
import { problemLine, recordLine, type Records, recordsOf } from './blocks.ts';

const numbersPerBatch = 10_000;

/** The whole numbers of `A..B`, both ends included. */
export function readRange(range: string): Records {
  const match = /^(-?\d+)\.\.(-?\d+)$/.exec(range.trim());
  const [first, last] = [Number(match?.[1]), Number(match?.[2])];
  if (!Number.isSafeInteger(first) || !Number.isSafeInteger(last)) {
    throw new GridError(`${excerpt(range)} is not a range. Write two whole numbers of up to 15 digits, like 1..1000.`);
  }
  if (last < first) throw new GridError(`The range ${range} runs backwards. Write ${last}..${first}.`);
  const count = last - first + 1;
  if (count > limits.jobRecords) {
    throw new GridError(
      `The range ${range} has more than a job's ${formatCount(limits.jobRecords)} records. Split it.`,
    );
  }

  async function* batches(): AsyncGenerator<string[]> {
    for (let done = 0; done < count; done += numbersPerBatch) {
      const length = Math.min(numbersPerBatch, count - done);
      yield Array.from({ length }, (_, index) => recordLine(done + index + 1, String(first + done + index)));
    }
  }
  return recordsOf({ format: 'json' }, batches());
}

/** Each value is a record, and its place, from 1, is its line. */
export function readValues(values: Iterable<unknown> | AsyncIterable<unknown>): Records {
  async function* batches(): AsyncGenerator<string[]> {
    let line = 0;
    for await (const value of values) yield [valueLine(++line, value)];
  }
  return recordsOf({ format: 'json' }, batches());
}

function valueLine(line: number, value: unknown): string {
  try {
    return recordLine(line, stringifyJson(value));
  } catch (error) {
    return problemLine(line, '', messageOf(error));
  }
}
