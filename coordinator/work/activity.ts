// The work of the whole fleet over time, for the charts. Of each agent, only the present rate is kept.
import type { Batch } from '../common/batch.ts';
import { Meter } from '../common/meter.ts';
import type { Agent } from '../fleet/index.ts';
import { addActivity } from '../store/activity.ts';

export const activityBucketMs = 300_000;
export const activitySavedEveryMs = 10_000;

export class Activity {
  readonly #batch: Batch;
  readonly #meters = new WeakMap<Agent, Meter>();
  #unsaved = { coreMs: 0, records: 0 };
  #savedAt = 0;

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  get unsaved(): Readonly<{ coreMs: number; records: number }> {
    return this.#unsaved;
  }

  recordsPerSecond(agent: Agent): number {
    return this.#meters.get(agent)?.perSecond(this.#batch.surroundings.clock.elapsedMs()) ?? 0;
  }

  addRecords(agent: Agent, records: number): void {
    const { nowMs } = this.#batch;
    this.#meters.getOrInsertComputed(agent, () => new Meter(nowMs)).add(records, nowMs);
    this.#unsaved.records += records;
  }

  addCoreTime(ms: number): void {
    const { now } = this.#batch;
    const { coreMs, records } = this.#unsaved;
    this.#unsaved.coreMs += ms;
    if (Math.abs(now - this.#savedAt) < activitySavedEveryMs || coreMs + ms + records === 0) return;
    const sums = { at: now - (now % activityBucketMs), coreMs: Math.round(coreMs + ms), records };
    this.#batch.write((db) => addActivity(db, sums));
    [this.#unsaved, this.#savedAt] = [{ coreMs: 0, records: 0 }, now];
  }
}
