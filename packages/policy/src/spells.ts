// Idle history. It is only ever counts by starting hour of the week and by length, summed over a pool's PCs.
import { hoursPerWeek, type SpellCounts } from '@idlegrid/protocol';

type Cell = SpellCounts['cells'][number];

export interface IdleHistory {
  /** For each hour of the week: how many times a PC has reported on it, and the sum of those PCs' cores. */
  coverage: { pcs: number; cores: number }[];
  /** `cores` is summed over the cell's spells too. */
  cells: Record<string, Cell & { cores: number }>;
}

export const shortestSpellMinutes = 1;
/** A longer one is counted as several, so that a PC which nobody uses is not missing from the history. */
export const longestSpellMinutes = 4 * 24 * 60;
/** The lengths in one class differ by at most this factor. */
export const lengthClassRatio = 1.1;

export function lengthClassOf(minutes: number): number {
  return Math.floor(Math.log(minutes / shortestSpellMinutes) / Math.log(lengthClassRatio));
}

export function emptyHistory(): IdleHistory {
  return { coverage: Array.from({ length: hoursPerWeek }, () => ({ pcs: 0, cores: 0 })), cells: {} };
}

export function addSpells(history: IdleHistory, { firstHour, hours, cores, cells }: SpellCounts): void {
  for (let hour = firstHour; hour < firstHour + hours; hour++) {
    const covered = history.coverage[hour % hoursPerWeek]!;
    covered.pcs++;
    covered.cores += cores;
  }
  for (const { hour, lengthClass, spells, returns, minutes, startMinutes } of cells) {
    const blank = { hour, lengthClass, spells: 0, returns: 0, minutes: 0, startMinutes: 0, cores: 0 };
    const sum = (history.cells[`${hour} ${lengthClass}`] ??= blank);
    sum.spells += spells;
    sum.returns += Math.min(returns, spells);
    sum.minutes += Math.min(minutes, spells * longestSpellMinutes);
    sum.startMinutes += Math.min(startMinutes, spells * 60);
    sum.cores += spells * cores;
  }
}

export function hoursKnown({ coverage }: IdleHistory): number {
  return coverage.filter(({ pcs }) => pcs > 0).length;
}
