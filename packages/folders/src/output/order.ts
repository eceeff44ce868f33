// What one job was asked to make, in `.idlegrid/jobs/ID`. Whichever process receives an output finds its cause here,
// and so can write its note. The file also shows that the job's outputs were checked against this folder.
//
// It is a row for the job, and then one for each record in order: the output's key, and its cause.
import { appendFileSync, closeSync, mkdirSync, openSync, readdirSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { digestBytes, digestOf, type Digest } from '../digests.ts';
import { statsAt } from '../stamps.ts';
import type { Cause } from './notes.ts';

export interface Ordered extends Cause {
  key: Digest;
}

const rowBytes = 3 * digestBytes;
const blankRow = '\0'.repeat(rowBytes);
const forced = digestOf('forced');
/** For a job that nobody came back for. */
const keptMs = 90 * 86_400_000;

export class Order {
  /** A retry has changed the job's task. Its causes then name the wrong one, so no note may be made from them. */
  isOutdated = false;
  readonly #path: string;

  constructor(notesFolder: string, job: string) {
    this.#path = join(notesFolder, 'jobs', job);
  }

  /** `series` is the same for each run of one command. */
  begin({ series, force }: { series: Digest; force: boolean }): void {
    const folder = dirname(this.#path);
    mkdirSync(folder, { recursive: true });
    for (const path of readdirSync(folder).map((name) => join(folder, name))) {
      if (Date.now() - (statsAt(path)?.mtimeMs ?? 0) > keptMs) rmSync(path, { force: true });
    }
    // A coordinator that restarts feeds a job from its beginning again.
    writeFileSync(this.#path, (series + (force ? forced : '')).padEnd(rowBytes), 'binary');
  }

  /** The next records. One that is rejected unread has no output. */
  add(records: (Ordered | undefined)[]): void {
    const rows = records.map((record) => (record ? record.key + record.cause + record.causeStamp : blankRow));
    appendFileSync(this.#path, rows.join(''), 'binary');
  }

  get exists(): boolean {
    return statsAt(this.#path) !== undefined;
  }

  get series(): Digest | undefined {
    return this.#read([-1])[0]?.key;
  }

  get isForced(): boolean {
    return this.#read([-1])[0]?.cause === forced;
  }

  find(indexes: number[]): (Ordered | undefined)[] {
    return this.isOutdated ? [] : this.#read(indexes);
  }

  #read(indexes: number[]): (Ordered | undefined)[] {
    if (!this.exists) return [];
    const file = openSync(this.#path, 'r');
    const row = Buffer.alloc(rowBytes);
    const part = (place: number): Digest => row.toString('binary', place * digestBytes, (place + 1) * digestBytes);
    try {
      return indexes.map((index) =>
        readSync(file, row, 0, rowBytes, (index + 1) * rowBytes) === rowBytes
          ? { key: part(0), cause: part(1), causeStamp: part(2) }
          : undefined,
      );
    } finally {
      closeSync(file);
    }
  }

  remove(): void {
    rmSync(this.#path, { force: true });
  }
}
