import { FAILURE_MARK, NEWLINE } from '@idlegrid/protocol';

export interface Counts {
  results: number;
  skipped: number;
  rejected: number;
}

/** Buffers of whole outcome lines, in input order. */
export type Outcomes = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Outcome lines, and where each of the results among them starts. */
export interface ResultLines {
  lines: Buffer;
  starts: number[];
}

/** Batches that are never empty. Every outcome is added to `counts` as it passes. */
export async function* resultLinesOf(
  outcomes: Outcomes,
  counts: Counts,
  signal?: AbortSignal,
): AsyncGenerator<ResultLines> {
  for await (const lines of slices(outcomes)) {
    signal?.throwIfAborted();
    if (lines.at(-1) !== NEWLINE) throw new Error('A piece of outcomes ends in the middle of a line.');
    const starts: number[] = [];
    for (let start = 0; start < lines.length; start = lines.indexOf(NEWLINE, start) + 1) {
      if (lines[start] === NEWLINE) counts.skipped++;
      else if (lines[start] === FAILURE_MARK) counts.rejected++;
      else starts.push(start);
    }
    counts.results += starts.length;
    if (starts.length > 0) yield { lines, starts };
  }
}

/** The same batches, as each result's JSON. */
export async function* resultsOf(outcomes: Outcomes, counts: Counts, signal?: AbortSignal): AsyncGenerator<string[]> {
  for await (const { lines } of resultLinesOf(outcomes, counts, signal)) {
    yield lines
      .toString()
      .split('\n')
      .filter((line) => line !== '' && !line.startsWith('!'));
  }
}

/** What is made from a slice this small dies young, which keeps the collector's work and the heap small. */
const sliceBytes = 64 * 1024;

async function* slices(outcomes: Outcomes): AsyncGenerator<Buffer> {
  for await (const piece of outcomes) {
    for (let start = 0; start < piece.length;) {
      const end = piece.indexOf(NEWLINE, start + sliceBytes) + 1 || piece.length;
      yield piece.subarray(start, end);
      start = end;
    }
  }
}
