// What a pool's rules would get from its PCs, if there were always work and people kept their habits.
import { dayMs, includes, minutesPerDay, nextEdge, openingOn, weekdayOf, type Opening } from '../calendar.ts';
import { idleAfterMsIn, slotsIn } from '../decide.ts';
import type { DateRange, Rules } from '../rules.ts';
import { minutesAhead, wallClock } from '../wall-clock.ts';
import { minutesPerWeek } from '../week.ts';
import type { IdleHistory } from './history.ts';

/** PCs of one pool and one time zone. */
export interface PcGroup {
  timezone: string;
  /** How many PCs have each number of cores. */
  byCores: ReadonlyMap<number, number>;
  /** Servers need none: they are always idle, and heed no windows. */
  history: IdleHistory | 'dedicated';
}

export interface Figures {
  coreHours: number;
  /** How often somebody comes back to find their PC working. */
  returnsToWork: number;
}

interface Outlook {
  /** The first day is the one that holds this moment. */
  epochMs: number;
  days: number;
  /** Dates on which the PCs are taken to be used as on a Sunday. */
  daysOff: DateRange[];
}

const sunday = 6;
/** The fifth of January 1970. */
const aMonday = 4;

export function sumOf(figures: Figures[]): Figures {
  return {
    coreHours: figures.reduce((sum, { coreHours }) => sum + coreHours, 0),
    returnsToWork: figures.reduce((sum, { returnsToWork }) => sum + returnsToWork, 0),
  };
}

/** The figures of each day. Every day has 24 hours, also where the clocks change. */
export function forecastDays(rules: Rules, pcs: PcGroup, { epochMs, days, daysOff }: Outlook): Figures[] {
  const { timezone = pcs.timezone, holidays, blackouts } = rules;
  const today = wallClock(timezone, epochMs)!.day;
  const alike = new Map<string, Figures>();
  return Array.from({ length: days }, (_, ahead) => {
    const day = today + ahead;
    const usedAs = includes(daysOff, day) ? sunday : weekdayOf(day);
    const midnight = usedAs * minutesPerDay + minutesAhead(pcs.timezone, timezone, epochMs + ahead * dayMs);
    const kind = [weekdayOf(day), midnight, includes(holidays, day), includes(blackouts, day)].join();
    return alike.getOrInsertComputed(kind, () => forecastPart(rules, pcs, { day, midnight }, 0, minutesPerDay));
  });
}

/** A week with no holiday or blackout date, from Monday, in even steps. */
export function forecastUsual(rules: Rules, pcs: PcGroup, epochMs: number, stepMinutes = minutesPerDay): Figures[] {
  const usual = { ...rules, holidays: [], blackouts: [] };
  const shift = minutesAhead(pcs.timezone, rules.timezone ?? pcs.timezone, epochMs);
  return Array.from({ length: minutesPerWeek / stepMinutes }, (_, step) => {
    const [weekday, from] = [Math.floor((step * stepMinutes) / minutesPerDay), (step * stepMinutes) % minutesPerDay];
    const date = { day: aMonday + weekday, midnight: weekday * minutesPerDay + shift };
    return forecastPart(usual, pcs, date, from, from + stepMinutes);
  });
}

/** Some minutes of a day of the policy, which begins at the minute `midnight` of the history's week. */
function forecastPart(
  rules: Rules,
  pcs: PcGroup,
  { day, midnight }: { day: number; midnight: number },
  start: number,
  end: number,
): Figures {
  const stretches = [];
  for (let from = start, to; from < end; from = to) {
    to = Math.min(end, nextEdge(rules, from));
    stretches.push(forecastStretch(rules, openingOn(rules, day, from), pcs, midnight + from, midnight + to));
  }
  return sumOf(stretches);
}

function forecastStretch(rules: Rules, opening: Opening, pcs: PcGroup, from: number, to: number): Figures {
  const { history, byCores } = pcs;
  const dedicated = history === 'dedicated';
  const kinds = Array.from(byCores, ([cores, count]) => ({
    cores,
    count,
    slots: slotsIn(rules, opening, { cores, dedicated }),
  }));
  const slots = kinds.reduce((sum, kind) => sum + kind.count * kind.slots, 0);
  if (dedicated || slots === 0) return { coreHours: (slots * (to - from)) / 60, returnsToWork: 0 };

  const { pcMinutes, coreMinutes, returns } = history.between(from, to, idleAfterMsIn(rules, opening));
  return {
    coreHours: (slots * (pcMinutes + leaningOf(kinds) * (coreMinutes - pcMinutes))) / 60,
    returnsToWork: returns * kinds.reduce((sum, { count }) => sum + count, 0),
  };
}

/**
 * How far the slots follow the PCs' cores: 0 where every PC gets the same, and 1 where each gets the same share of its
 * own. The mean slot's idle time lies that far from the mean PC's towards the mean core's. With two sizes of PC that is
 * exact, and with more it is the best straight line. So no history need be kept for each size.
 */
function leaningOf(kinds: { cores: number; slots: number; count: number }[]): number {
  const total = (of: (kind: (typeof kinds)[number]) => number): number =>
    kinds.reduce((sum, kind) => sum + kind.count * of(kind), 0);
  if (kinds.length === 1) return 0;
  const [allCores, allSlots] = [total(({ cores }) => cores), total(({ slots }) => slots)];
  const meanCores = allCores / total(() => 1);
  const slope =
    total(({ cores, slots }) => (cores - meanCores) * slots) / total(({ cores }) => (cores - meanCores) ** 2);
  return Math.min(1, (slope * allCores) / allSlots);
}
