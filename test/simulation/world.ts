import { Ledger } from './ledger.ts';
import type { Terms } from './policies.ts';
import { Random } from './random.ts';
import type { Behaviour } from './tasks.ts';
import { Timeline } from './timeline.ts';

/** What all the parts of one run share. */
export class World {
  readonly seed: number;
  readonly random: Random;
  readonly timeline = new Timeline();
  readonly ledger = new Ledger();
  /** Tasks by their names, and policies by their texts. */
  readonly tasks = new Map<string, Behaviour>();
  readonly policies = new Map<string, Terms>();
  /** How often each kind of event has happened. */
  readonly counts = new Map<string, number>();
  /** A checksum of every frame and its time. */
  digest = 0;
  isCalm = false;
  /** How many times faster than the timers the calendar runs, and idle time with it. */
  calendarSpeed = 1;
  /** Its records are long enough to be held, and its policies mostly allow that. */
  hasLongRecords = false;
  /** How often, until the calm, a connection breaks just as it carries an answer to a piece. */
  answerLossShare = 0;
  violation: string | undefined;
  readonly trace: ((line: string) => void) | undefined;
  readonly #startsAt: number;

  constructor(seed: number, trace?: (line: string) => void) {
    this.seed = seed;
    this.random = new Random(seed);
    this.trace = trace && ((line) => trace(`${this.#time.padStart(9)}  ${line}`));
    this.#startsAt = Date.UTC(2030, 0, 7, 12) + this.random.between(0, 59_999);
  }

  /** The true time, from which each machine's clock may stray. */
  get epochMs(): number {
    return this.#startsAt + Math.floor(this.timeline.nowMs * this.calendarSpeed);
  }

  note(event: string, detail = ''): void {
    this.counts.set(event, (this.counts.get(event) ?? 0) + 1);
    this.trace?.(`${event} ${detail}`);
  }

  /** Ends the run. It does not throw, because the code under test would catch that. */
  fail(violation: string): void {
    this.violation ??= `${violation} (at ${this.#time})`;
  }

  /** Lets time pass until the story has ended or a check has failed. */
  async play(story: () => Promise<void>): Promise<void> {
    const onError = (error: unknown) => this.fail(`An error went unhandled: ${(error as Error).stack}`);
    let ended = false;
    process.on('unhandledRejection', onError);
    story().then(() => (ended = true), onError);
    await this.timeline.runUntil(() => ended || this.violation !== undefined).catch(onError);
    await new Promise(setImmediate);
    process.off('unhandledRejection', onError);
  }

  get #time(): string {
    return `${(this.timeline.nowMs / 1000).toFixed(3)} s`;
  }
}
