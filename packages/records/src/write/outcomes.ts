import { NEWLINE } from '@idlegrid/protocol';

export interface Counts {
  results: number;
  skipped: number;
  rejected: number;
}

/** Buffers of whole outcome lines, in input order. */
export type Outcomes = AsyncIterable<Buffer> | Iterable<Buffer>;

/** The results' JSON, in batches that are never empty. Every outcome is added to `counts` as it passes. */
export async function* resultsOf(outcomes: Outcomes, counts: Counts, signal?: AbortSignal): AsyncGenerator<string[]> {
  for await (const piece of slices(outcomes)) {
    signal?.throwIfAborted();
    const lines = piece.toString().split('\n');
    if (lines.pop() !== '') throw new Error('A piece of outcomes ends in the middle of a line.');
    const results: string[] = [];
    for (const line of lines) {
      if (line === '') counts.skipped++;
      else if (line.startsWith('!')) counts.rejected++;
      else results.push(line);
    }
    counts.results += results.length;
    if (results.length > 0) yield results;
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
