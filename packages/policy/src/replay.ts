// Replays idle history under a pool's rules, for a week with no holiday or blackout date in it.
import { hoursPerWeek } from '@idlegrid/protocol';
import { minIdleAfterMs, slotsOf } from './decide.ts';
import type { Rules } from './rules.ts';
import { periodAt } from './schedule.ts';
import { lengthClassRatio, type IdleHistory } from './spells.ts';

/** A usual week of one PC of the pool. */
export interface UsualWeek {
  /** For each hour of the week, the part of its cores that is at work. */
  busy: number[];
  /** How often somebody comes back to find it working. */
  returnsToWork: number;
}

interface Minute {
  /** The part of a PC's cores that may work, once it has been idle for long enough. */
  share: number;
  idleAfterMinutes: number;
  /** How long the rules stay like this, at most to the end of the hour. */
  lastsMinutes: number;
}

const minutesPerWeek = hoursPerWeek * 60;
const aMonday = Date.UTC(2024, 0, 1);
/** A cell knows only the means of its spells, so it is replayed at several starts and lengths around them. */
const startSpread = [-0.8, -0.4, 0, 0.4, 0.8];
const lengthSpread = [-1 / 3, 0, 1 / 3].map((part) => 1 + part * (lengthClassRatio - 1));

export function replay(history: IdleHistory, rules: Rules): UsualWeek {
  const sum = (key: 'pcs' | 'cores'): number => history.coverage.reduce((total, hour) => total + hour[key], 0);
  return replayMinutes(history, weekOf(rules, Math.max(1, Math.round(sum('cores') / sum('pcs')) || 1)));
}

/** For each hour of the week, the idle part of the pool's cores. */
export function idleByHour(history: IdleHistory): (number | null)[] {
  const anyTime = Array.from({ length: minutesPerWeek }, (_, at) => ({
    share: 1,
    idleAfterMinutes: 0,
    lastsMinutes: 60 - (at % 60),
  }));
  return replayMinutes(history, anyTime).busy.map((idle, hour) => (history.coverage[hour]!.pcs > 0 ? idle : null));
}

function weekOf(rules: Rules, cores: number): Minute[] {
  const usual = { ...rules, timezone: 'UTC', holidays: [], blackouts: [] };
  return Array.from({ length: minutesPerWeek }, (_, at) => {
    const epochMs = aMonday + at * 60_000;
    const { opening, endsAt } = periodAt(usual, usual, epochMs);
    const window = typeof opening === 'object' ? opening : undefined;
    return {
      share: window ? slotsOf(window.cores ?? rules.cores, cores) / cores : 0,
      idleAfterMinutes: Math.max(window?.idleAfterMs ?? rules.idleAfterMs, minIdleAfterMs) / 60_000,
      lastsMinutes: Math.min(60 - (at % 60), (endsAt - epochMs) / 60_000),
    };
  });
}

function replayMinutes({ cells, coverage }: IdleHistory, week: Minute[]): UsualWeek {
  const busy = Array.from({ length: hoursPerWeek }, () => 0);
  let returnsToWork = 0;
  const samples = startSpread.length * lengthSpread.length;
  for (const cell of Object.values(cells)) {
    const covered = coverage[cell.hour]!;
    if (covered.pcs === 0) continue;
    const meanStart = cell.startMinutes / cell.spells;
    for (const shift of startSpread) {
      const start = cell.hour * 60 + meanStart + shift * Math.min(meanStart, 60 - meanStart);
      for (const stretch of lengthSpread) {
        const work = (hour: number, coreMinutes: number): void => {
          busy[hour]! += ((coreMinutes / 60) * cell.cores) / covered.cores / samples;
        };
        const endsAtWork = replaySpell(week, start, start + (stretch * cell.minutes) / cell.spells, work);
        if (endsAtWork) returnsToWork += cell.returns / covered.pcs / samples;
      }
    }
  }
  return { busy: busy.map((share) => Math.min(1, share)), returnsToWork };
}

/** Says whether the PC is working when the spell ends. */
function replaySpell(
  week: Minute[],
  start: number,
  end: number,
  work: (hour: number, coreMinutes: number) => void,
): boolean {
  let working = false;
  for (let from = start; from < end;) {
    const at = Math.floor(from) % minutesPerWeek;
    const { share, idleAfterMinutes, lastsMinutes } = week[at]!;
    const to = Math.min(end, Math.floor(from) + lastsMinutes);
    const minutes = to - Math.max(from, start + idleAfterMinutes);
    working = share > 0 && minutes > 0;
    if (working) work(Math.floor(at / 60), share * minutes);
    from = to;
  }
  return working;
}
