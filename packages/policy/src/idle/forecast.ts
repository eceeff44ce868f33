// What a pool's rules would get from its PCs, if there were always work and people kept their habits.
import { anyTime, dayMs, minutesPerDay, nextEdge, weekdayOf, windowOn, type Opening } from '../calendar.ts';
import { idleAfterMsIn, slotsIn } from '../decide.ts';
import type { DateRange, Rules, Window } from '../rules.ts';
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

/** A day of the policy that is no blackout date. */
interface Day {
  weekday: number;
  isHoliday: boolean;
  /** The minute of the history's week at which it begins. */
  midnight: number;
}

/** Minutes of a day in which one window counts, or none. */
interface Stretch {
  from: number;
  to: number;
  window: Window | undefined;
}

const sunday = 6;
const knownStretches = new WeakMap<Window[], Map<number, Stretch[]>>();

export function sumOf(figures: Figures[]): Figures {
  return {
    coreHours: figures.reduce((sum, { coreHours }) => sum + coreHours, 0),
    returnsToWork: figures.reduce((sum, { returnsToWork }) => sum + returnsToWork, 0),
  };
}

/** The figures of each day. Every day has 24 hours, also where the clocks change. */
export function forecastDays(rules: Rules, pcs: PcGroup, { epochMs, days, daysOff }: Outlook): Figures[] {
  const { timezone = pcs.timezone } = rules;
  const today = wallClock(timezone, epochMs)!.day;
  // The lists may be long, so each is read once.
  const marked = (ranges: DateRange[]): Uint8Array => {
    const marks = new Uint8Array(days);
    for (const { firstDay, lastDay } of ranges)
      marks.fill(1, Math.max(0, firstDay - today), Math.max(0, lastDay + 1 - today));
    return marks;
  };
  const [isOff, isHoliday, isBlackout] = [marked(daysOff), marked(rules.holidays), marked(rules.blackouts)];
  const alike = new Map<string, Figures>();
  return Array.from({ length: days }, (_, ahead) => {
    if (isBlackout[ahead]) return { coreHours: 0, returnsToWork: 0 };
    const weekday = weekdayOf(today + ahead);
    const shift = minutesAhead(pcs.timezone, timezone, epochMs + ahead * dayMs);
    const day = {
      weekday,
      isHoliday: isHoliday[ahead] === 1,
      midnight: (isOff[ahead] ? sunday : weekday) * minutesPerDay + shift,
    };
    return alike.getOrInsertComputed(Object.values(day).join(), () => forecastPart(rules, pcs, day, 0, minutesPerDay));
  });
}

/** A week with no holiday or blackout date, from Monday, in even steps. */
export function forecastUsual(rules: Rules, pcs: PcGroup, epochMs: number, stepMinutes = minutesPerDay): Figures[] {
  const shift = minutesAhead(pcs.timezone, rules.timezone ?? pcs.timezone, epochMs);
  return Array.from({ length: minutesPerWeek / stepMinutes }, (_, step) => {
    const [weekday, from] = [Math.floor((step * stepMinutes) / minutesPerDay), (step * stepMinutes) % minutesPerDay];
    const day = { weekday, isHoliday: false, midnight: weekday * minutesPerDay + shift };
    return forecastPart(rules, pcs, day, from, from + stepMinutes);
  });
}

function forecastPart(rules: Rules, pcs: PcGroup, day: Day, start: number, end: number): Figures {
  const stretches = stretchesOn(rules, day.weekday).filter(({ from, to }) => from < end && to > start);
  return sumOf(
    stretches.map(({ from, to, window }) =>
      forecastStretch(
        rules,
        window ?? (day.isHoliday ? anyTime : 'closed'),
        pcs,
        day.midnight + Math.max(from, start),
        day.midnight + Math.min(to, end),
      ),
    ),
  );
}

/** Hundreds of pools may share one list of windows, so its days are worked out once. */
function stretchesOn(rules: Rules, weekday: number): Stretch[] {
  const days = knownStretches.getOrInsertComputed(rules.windows, () => new Map());
  return days.getOrInsertComputed(weekday, () => {
    const stretches = [];
    for (let from = 0; from < minutesPerDay; from = nextEdge(rules, from))
      stretches.push({ from, to: nextEdge(rules, from), window: windowOn(rules, weekday, from) });
    return stretches;
  });
}

function forecastStretch(rules: Rules, opening: Opening, pcs: PcGroup, from: number, to: number): Figures {
  const { history, byCores } = pcs;
  const dedicated = history === 'dedicated';
  const kinds = [...byCores].map(([cores, count]) => ({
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
