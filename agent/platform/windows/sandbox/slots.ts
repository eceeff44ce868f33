// A slot is a numbered folder and the container of that number. It is taken until all that its tree left is gone, so
// that no other job finds it. The folder is made before the container and goes after it, so it marks what a crash left.
import { createHash } from 'node:crypto';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { backOffMs, messageOf } from '@idlegrid/basics';
import type { Log } from '../../platform.ts';
import { Container } from './container.ts';
import type { Rung } from './ladder.ts';

export interface Slot {
  readonly number: number;
  readonly home: string;
  container?: Container;
}

/** A program is started for each chunk, and a profile is slow to make. So the next chunk may have the last one's. */
const keepMs = 10_000;
const removal = { recursive: true, force: true, maxRetries: 5 };

export class Slots {
  readonly #dir: string;
  readonly #log: Log;
  readonly #taken = new Set<number>();
  /** Slots that wait, for their series' next tree or for another try at clearing. */
  readonly #waiting = new Map<Slot, { series?: object; timer: NodeJS.Timeout }>();
  readonly #clearing = new Set<Promise<void>>();

  constructor(dir: string, log: Log) {
    this.#dir = dir;
    this.#log = log;
  }

  async sweep(): Promise<void> {
    await mkdir(this.#dir, { recursive: true });
    for (const number of (await readdir(this.#dir)).filter((name) => /^\d+$/.test(name)).map(Number)) {
      // What cannot be deleted now is met again when a container of its name is created.
      for (const identity of ['profile', 'registered'] as const)
        await Promise.try(() => this.#containerOf(number, identity).deleteLeftover()).catch(() => {});
      await this.#clear(this.#occupy(number));
    }
  }

  /** Pass the slot to `prepare`, and then to `release`. */
  take(series: object | undefined, identity: Rung['identity'] | undefined): Slot {
    for (const [slot, waiting] of this.#waiting) {
      if (!series || waiting.series !== series || slot.container?.identity !== identity) continue;
      clearTimeout(waiting.timer);
      this.#waiting.delete(slot);
      return slot;
    }
    let number = 0;
    while (this.#taken.has(number)) number++;
    return this.#occupy(number);
  }

  async prepare(slot: Slot, identity: Rung['identity'] | undefined): Promise<void> {
    if (slot.container) return;
    await mkdir(slot.home);
    if (identity) await (slot.container = this.#containerOf(slot.number, identity)).create();
  }

  /** With a series, the container is kept a while for that series' next tree. It never rejects. */
  async release(slot: Slot, series: object | undefined): Promise<void> {
    if (series && slot.container && (await isEmptied(slot.home))) this.#clearLater(slot, keepMs, 0, series);
    else await this.#clear(slot);
  }

  /** Call it once every slot has been released. What cannot be cleared now is left for the next sweep. */
  async close(): Promise<void> {
    await Promise.all(this.#clearing);
    await Promise.all([...this.#waiting.keys()].map((slot) => this.#clear(slot)));
    for (const { timer } of this.#waiting.values()) clearTimeout(timer);
  }

  #occupy(number: number): Slot {
    this.#taken.add(number);
    return { number, home: join(this.#dir, String(number)) };
  }

  #containerOf(number: number, identity: Rung['identity']): Container {
    const agentId = createHash('sha256').update(this.#dir.toLowerCase()).digest('hex').slice(0, 12);
    return new Container(`idlegrid.${agentId}.${number}`, identity);
  }

  #clear(slot: Slot, failures = 0): Promise<void> {
    clearTimeout(this.#waiting.get(slot)?.timer);
    this.#waiting.delete(slot);
    const clearing = (async () => {
      try {
        await slot.container?.delete();
        await rm(slot.home, removal);
        this.#taken.delete(slot.number);
      } catch (error) {
        if (failures === 0) this.#log(`Cannot clear ${slot.home} yet: ${messageOf(error)}`);
        this.#clearLater(slot, backOffMs(failures) * Math.min(failures + 1, 100), failures + 1);
      }
    })().finally(() => this.#clearing.delete(clearing));
    this.#clearing.add(clearing);
    return clearing;
  }

  #clearLater(slot: Slot, delayMs: number, failures: number, series?: object): void {
    const timer = setTimeout(() => void this.#clear(slot, failures), delayMs).unref();
    this.#waiting.set(slot, { series, timer });
  }
}

async function isEmptied(dir: string): Promise<boolean> {
  try {
    for (const name of await readdir(dir)) await rm(join(dir, name), removal);
    return true;
  } catch {
    return false;
  }
}
