// A pool's windows as one setting for each minute of the week, and back. What an edit does not touch keeps its exact
// times, its cores and its idle_after.
import { countOf } from '@idlegrid/basics/units';
import type { Reply } from '@idlegrid/protocol';

export type Window = Reply<'describePolicy'>[number]['windows'][number];
export type Setting = Pick<Window, 'cores' | 'idleAfterMs'>;
/** From midnight before Monday. A minute in no window has no setting. */
export type Week = (Setting | undefined)[];

export interface Stretch {
  from: number;
  to: number;
  setting: Setting;
}

export const minutesPerDay = 1440;
const minutesPerWeek = 7 * minutesPerDay;
export const everyDay = [0, 1, 2, 3, 4, 5, 6];
export const dayNames = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];

/** No windows at all would mean any time, so "never" is a window without cores. */
export const never: Window[] = [{ days: everyDay, fromMinute: 0, toMinute: minutesPerDay, cores: { fixed: 0 } }];

const keyOf = (setting: Setting | undefined): string =>
  setting ? JSON.stringify([setting.cores, setting.idleAfterMs]) : '';

const isNever = ([first, ...others]: Window[]): boolean =>
  others.length === 0 &&
  first!.days.length === 7 &&
  first!.toMinute - first!.fromMinute === minutesPerDay &&
  !isOpen(first);

export function isOpen(setting: Setting | undefined): boolean {
  return setting !== undefined && (!setting.cores || Object.values(setting.cores)[0]! > 0);
}

/** Where windows overlap, the later one counts. */
export function weekOf(windows: Window[]): Week {
  if (windows.length === 0) return Array<Setting>(minutesPerWeek).fill({});
  const week: Week = Array<undefined>(minutesPerWeek).fill(undefined);
  if (isNever(windows)) return week;
  for (const { days, fromMinute, toMinute, ...setting } of windows) {
    const end = toMinute > fromMinute ? toMinute : toMinute + minutesPerDay;
    for (const day of days)
      for (let minute = fromMinute; minute < end; minute++)
        week[(day * minutesPerDay + minute) % minutesPerWeek] = setting;
  }
  return week;
}

/** The runs of one setting in a day. */
export function stretchesOf(week: Week, day: number): Stretch[] {
  const stretches: Stretch[] = [];
  for (let minute = 0; minute < minutesPerDay; minute++) {
    const [setting, last] = [week[day * minutesPerDay + minute], stretches.at(-1)];
    if (!setting) continue;
    if (last?.to === minute && (last.setting === setting || keyOf(last.setting) === keyOf(setting))) last.to++;
    else stretches.push({ from: minute, to: minute + 1, setting });
  }
  return stretches;
}

/** An evening and the morning after it become one window, and days with the same hours share one. */
export function windowsOf(week: Week): Window[] {
  const days = everyDay.map((day) => stretchesOf(week, day));
  for (const [day, stretches] of days.entries()) {
    const tomorrow = days[(day + 1) % 7]!;
    const [evening, morning] = [stretches.at(-1), tomorrow[0]];
    if (evening?.to !== minutesPerDay || morning?.from !== 0) continue;
    if (morning.to < evening.from && keyOf(morning.setting) === keyOf(evening.setting))
      evening.to = tomorrow.shift()!.to;
  }
  const windows = new Map<string, Window>();
  for (const [day, stretches] of days.entries()) {
    for (const { from, to, setting } of stretches) {
      const key = `${from} ${to} ${keyOf(setting)}`;
      const sharing = windows.get(key)?.days ?? [];
      windows.set(key, { days: [...sharing, day], fromMinute: from, toMinute: to, ...setting });
    }
  }
  if (windows.size === 0) return never;
  return windows.get(`0 ${minutesPerDay} ${keyOf({})}`)?.days.length === 7 ? [] : [...windows.values()];
}

/** The hours of a usual week in which nearly every PC is idle, and no window is open. */
export function closedIdleHours(windows: Window[], idle: (number | null)[]): number {
  return (
    weekOf(windows).filter((setting, minute) => !setting && (idle[Math.floor(minute / 60)] ?? 0) >= 0.9).length / 60
  );
}

export function formatMinute(minute: number): string {
  return `${String(Math.floor(minute / 60)).padStart(2, '0')}:${String(minute % 60).padStart(2, '0')}`;
}

export function describeCores({ cores }: Setting): string {
  if (!cores) return '';
  return 'percent' in cores ? `${cores.percent}%` : countOf(cores.fixed, 'core');
}
