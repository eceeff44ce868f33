// What uses the disk.
import type { DiskUse } from '@idlegrid/protocol';
import { sumContent, sumRoots, type RootSums } from '../store/disk-use.ts';
import type { Writer } from '../writer/index.ts';

export interface DiskSums extends Pick<DiskUse, 'kinds' | 'jobs'> {
  largest: RootSums['largest'];
  databaseFreeBytes: number | null;
}

const largestListed = 20;
/** For metrics, sums are used for this many times as long as they took. So scraping a large grid costs it little. */
const reuseFactor = 100;

export class DiskSurvey {
  readonly #writer: Writer;
  #underWay: Promise<DiskSums> | undefined;
  #last: { sums: DiskSums; untilMs: number } | undefined;

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  /** Those who ask at the same time share one survey. */
  current(): Promise<DiskSums> {
    return (this.#underWay ??= this.#survey().finally(() => (this.#underWay = undefined)));
  }

  async recent(): Promise<DiskSums> {
    const last = this.#last;
    return last && this.#writer.surroundings.clock.elapsedMs() < last.untilMs ? last.sums : this.current();
  }

  async #survey(): Promise<DiskSums> {
    const { store, surroundings } = this.#writer;
    const startMs = surroundings.clock.elapsedMs();
    const { jobs, rowBytes: records, logBytes: logs, largest } = await sumRoots(store.db, largestListed);
    const code = await sumContent(store.db, 'blobs');
    const database = await store.measure();
    const kinds = {
      records,
      logs,
      code,
      // PostgreSQL compresses, so the parts may come to more than the whole.
      other: Math.max(0, database.bytes - records - logs - code),
      inputs: await sumContent(store.db, 'inputFiles'),
      outputs: await sumContent(store.db, 'outputFiles'),
      toolkits: await sumContent(store.db, 'toolkits'),
    };
    const sums = { kinds, jobs, largest, databaseFreeBytes: database.diskFreeBytes };
    const endMs = surroundings.clock.elapsedMs();
    this.#last = { sums, untilMs: endMs + reuseFactor * (endMs - startMs) };
    return sums;
  }
}
