import type { Clock } from '@idlegrid/basics';
import type { SpellCounts } from '@idlegrid/protocol';
import { SpellRecorder, type Tally } from './spell-recorder.ts';
import type { Senses } from './watch.ts';

export interface IdleHistoryParts {
  clock: Clock;
  senses: Pick<Senses, 'presence' | 'timezone'>;
  tally: { readonly value: Tally | undefined; save(tally: Tally): void };
}

const saveEveryMs = 10 * 60_000;
/** The coordinator drops reports that come less than a minute apart. */
const reportEveryMs = 2 * 60_000;

/** Keeps the count of idle spells up to date and on disk, and says when some of it is due. */
export class IdleHistory {
  readonly #parts: IdleHistoryParts;
  readonly #recorder: SpellRecorder;
  #savedAtMs: number;
  #askedAtMs: number;

  constructor(parts: IdleHistoryParts) {
    this.#parts = parts;
    this.#recorder = new SpellRecorder(parts.tally.value);
    this.#savedAtMs = this.#askedAtMs = parts.clock.elapsedMs();
  }

  observe(): void {
    const { clock, senses } = this.#parts;
    this.#recorder.observe(senses.presence.read(), clock.epochMs(), senses.timezone());
    if (clock.elapsedMs() - this.#savedAtMs >= saveEveryMs) this.save();
  }

  takeDue(cores: number): SpellCounts | undefined {
    const nowMs = this.#parts.clock.elapsedMs();
    if (nowMs - this.#askedAtMs < reportEveryMs) return undefined;
    this.#askedAtMs = nowMs;
    const counts = this.#recorder.takeCounts(cores, this.#parts.senses.timezone());
    if (counts) this.save();
    return counts;
  }

  save(): void {
    this.#savedAtMs = this.#parts.clock.elapsedMs();
    if (this.#recorder.tally) this.#parts.tally.save(structuredClone(this.#recorder.tally));
  }
}
