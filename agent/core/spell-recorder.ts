import * as z from 'zod';
import { hourOfWeek, lengthClassOf, longestSpellMinutes, shortestSpellMinutes, wallClock } from '@idlegrid/policy';
import type { PresenceFact } from '@idlegrid/policy';
import { Count, hoursPerWeek, SpellCounts } from '@idlegrid/protocol';

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
/** A report sums at least this many hours, so that it does not tell when somebody came or went just now. */
const leastHours = 12;
const mostHours = 4 * hoursPerWeek;
/** Across a longer gap the PC was asleep or off, or its clock was set. */
const longestGapMs = 2 * minuteMs;

/** What has not been reported yet. Times are in milliseconds since 1970. */
export const Tally = z.object({
  /** The start of the first hour. */
  fromMs: z.number(),
  seenMs: z.number(),
  /** The start of the spell in progress. It `isWhole` unless it began before the first look. */
  open: z.object({ sinceMs: z.number(), isWhole: z.boolean() }).optional(),
  /** Each with the number of hours from the first to its own. */
  cells: z.array(z.tuple([Count, SpellCounts.shape.cells.element])),
});
export type Tally = z.infer<typeof Tally>;

/** Counts a PC's idle spells by their starting hour and length. */
export class SpellRecorder {
  tally: Tally | undefined;

  constructor(saved: Tally | undefined) {
    this.tally = structuredClone(saved);
  }

  /** To be called at least once a minute while the PC is awake. */
  observe(presence: PresenceFact, epochMs: number, timezone: string): void {
    const isFirst = !this.tally || epochMs < this.tally.fromMs;
    if (isFirst) this.tally = { fromMs: hourStart(timezone, epochMs), seenMs: epochMs, cells: [] };
    const tally = this.tally!;
    const isAfterGap = epochMs < tally.seenMs || epochMs - tally.seenMs > longestGapMs;
    if (isAfterGap) this.#close(tally.seenMs, false, timezone);
    const watchedSinceMs = isAfterGap ? epochMs : tally.seenMs;
    tally.seenMs = epochMs;
    if ('inUse' in presence) return this.#close(epochMs, !presence.fault, timezone);

    const inputMs = epochMs - presence.idleMs;
    if (tally.open && inputMs > tally.open.sinceMs) this.#close(inputMs, true, timezone);
    if (tally.open && epochMs - tally.open.sinceMs >= longestSpellMinutes * minuteMs) {
      tally.open.isWhole = true;
      this.#close(epochMs, false, timezone);
      tally.open = { sinceMs: epochMs, isWhole: true };
    }
    tally.open ??= { sinceMs: Math.max(inputMs, watchedSinceMs), isWhole: !isFirst };
  }

  /** Hands over the whole hours whose spells have all ended, once there are enough. */
  takeCounts(cores: number, timezone: string): SpellCounts | undefined {
    const { tally } = this;
    if (!tally) return undefined;
    const settledHours = Math.floor(((tally.open?.sinceMs ?? tally.seenMs) - tally.fromMs) / hourMs);
    if (settledHours < leastHours) return undefined;
    const hours = Math.min(settledHours, mostHours);
    const firstHour = hourOfWeek(timezone, tally.fromMs) ?? 0;
    const cells = tally.cells.filter(([offset]) => offset < hours).map(([, cell]) => cell);
    tally.cells = tally.cells.flatMap(([offset, cell]) =>
      offset < settledHours ? [] : [[offset - settledHours, cell]],
    );
    tally.fromMs += settledHours * hourMs;
    return { firstHour, hours, cores, cells: cells.slice(0, 10_000) };
  }

  #close(endMs: number, returned: boolean, timezone: string): void {
    const tally = this.tally!;
    const { open } = tally;
    tally.open = undefined;
    // The first look finds the end of a spell that began in an hour which no report covers.
    if (!open?.isWhole) return;
    const minutes = (endMs - open.sinceMs) / minuteMs;
    const offset = Math.floor((open.sinceMs - tally.fromMs) / hourMs);
    const hour = hourOfWeek(timezone, open.sinceMs);
    if (minutes < shortestSpellMinutes || hour === undefined || offset < 0 || offset >= mostHours) return;
    const lengthClass = lengthClassOf(minutes);
    let cell = tally.cells.find(([at, each]) => at === offset && each.lengthClass === lengthClass)?.[1];
    if (!cell)
      tally.cells.push([offset, (cell = { hour, lengthClass, spells: 0, returns: 0, minutes: 0, startMinutes: 0 })]);
    cell.spells++;
    cell.returns += Number(returned);
    cell.minutes += Math.round(minutes);
    cell.startMinutes += Math.round((open.sinceMs - hourStart(timezone, open.sinceMs)) / minuteMs);
  }
}

function hourStart(timezone: string, epochMs: number): number {
  return epochMs - ((epochMs + (wallClock(timezone, epochMs)?.offsetMs ?? 0)) % hourMs);
}
