// Shows a policy as `idlegrid policy check` prints it.
import { formatDuration, formatSize } from '@idlegrid/basics';
import { formatDate, formatTime, formatWeekday, minutesPerDay, nextEdge, windowOn } from './calendar.ts';
import { type Amount, type DateRange, isNone, type Policy, type Rules, type Window } from './rules.ts';

const cellMinutes = 30;
const marks = { closed: '.', part: ':', own: '#', others: 'abcdefghijklmnopqrstuvwxyz' };
const hourScale = Array.from({ length: 8 }, (_, step) => String(step * 3).padEnd(6)).join('');

/** Each pool's settings, and its week as a grid of half hours. */
export function describeWeek(policy: Policy): string {
  const sections = [describeRules('[default]', policy.default)];
  for (const [name, rules] of policy.pools) sections.push(describeRules(`[pool.${name}]`, rules));
  const rate = policy.fleetTransferBytesPerSecond;
  if (rate) sections.push(`[fleet]\n  Transfers at most ${formatSize(rate)}/s in all.`);
  return sections.join('\n\n');
}

function describeRules(title: string, rules: Rules): string {
  const lines = [...describeSettings(rules), '', ...drawWeek(rules)];
  if (rules.holidays.length > 0) lines.push(`Holidays, open all day: ${formatDates(rules.holidays)}`);
  if (rules.blackouts.length > 0) lines.push(`Blackout, no work: ${formatDates(rules.blackouts)}`);
  return [title, ...lines.map((line) => line && `  ${line}`)].join('\n');
}

function describeSettings(rules: Rules): string[] {
  const { keepFreeMemory: memory, maxTemperatureC, blockingPrograms, transferBytesPerSecond: rate } = rules;
  const load = Number((rules.maxOtherCpu * 100).toFixed(2));
  return [
    `Keeps ${formatMemory(memory)} of memory and ${formatSize(rules.keepFreeDiskBytes)} of disk free.`,
    `Stops when other programs use over ${load}% of the CPU${rules.onBattery ? '' : ', and on battery'}.`,
    maxTemperatureC !== undefined && `Stops above ${maxTemperatureC} degrees Celsius.`,
    blockingPrograms.length > 0 && `Stops while one of these runs: ${blockingPrograms.join(', ')}.`,
    rules.holdForMs > 0 &&
      `Holds long records for up to ${formatDuration(rules.holdForMs)}, in at most ${formatMemory(rules.holdMemory)} of memory.`,
    rate !== undefined && `Each agent transfers at most ${formatSize(rate)}/s.`,
    rules.network && 'Jobs that ask for the network get it.',
    rules.sandbox === 'basic' && 'Allows the basic sandbox.',
    rules.wakeOnLan && 'Wakes sleeping PCs when work waits.',
  ].filter((line) => line !== false);
}

function formatMemory(memory: Amount): string {
  return 'percent' in memory ? `${memory.percent}%` : formatSize(memory.fixed);
}

function drawWeek(rules: Rules): string[] {
  const legend = new Map([[describeWork(rules), marks.own]]);
  const markOf = (window: Window): string => {
    const work = describeWork({ ...rules, ...window });
    if (!legend.has(work)) legend.set(work, marks.others[legend.size - 1] ?? '*');
    return legend.get(work)!;
  };

  let openMinutes = 0;
  const days = Array.from({ length: 7 }, (_, weekday) => {
    const day = marksOf(rules, weekday, markOf);
    openMinutes += day.replaceAll(marks.closed, '').length;
    return { label: formatWeekday(weekday), cells: cellsOf(day), hours: openHoursOf(day) };
  });

  const hasDates = rules.holidays.length + rules.blackouts.length > 0;
  const drawn = days.map(({ cells }) => cells).join('');
  const entries = [...legend, ['closed', marks.closed], ['changes within the half hour', marks.part]] as const;
  return [
    `     ${hourScale}24`,
    ...days.map(({ label, cells, hours }) => `${label}  ${cells}  ${hours}`),
    '',
    ...entries.filter(([, mark]) => drawn.includes(mark)).map(([meaning, mark]) => `${mark}  ${meaning}`),
    `Open ${Number((openMinutes / 60).toFixed(1))} hours a week${hasDates ? ' without the dates below' : ''}, in ${rules.timezone ?? "each PC's own"} time.`,
  ];
}

/** Each run of days with the same open hours, as in "Mon-Fri" and "00:00-07:30, 18:00-24:00". */
export function describeOpenHours(rules: Rules): { days: string; hours: string }[] {
  const rows: { days: string; hours: string }[] = [];
  for (let weekday = 0; weekday < 7; weekday++) {
    const spans = openHoursOf(marksOf(rules, weekday, () => marks.own));
    const [hours, last] = [spans === '00:00-24:00' ? 'all day' : spans.replaceAll(' ', ', '), rows.at(-1)];
    if (last?.hours === hours) last.days = `${last.days.split('-')[0]}-${formatWeekday(weekday)}`;
    else rows.push({ days: formatWeekday(weekday), hours });
  }
  return rows;
}

/** A day as one mark a minute. */
function marksOf(rules: Rules, weekday: number, markOf: (open: Window) => string): string {
  let day = '';
  for (let minute = 0; minute < minutesPerDay; minute = nextEdge(rules, minute)) {
    const window = windowOn(rules, weekday, minute);
    const isOpen = window && !isNone(window.cores ?? rules.cores);
    day = day.padEnd(nextEdge(rules, minute), isOpen ? markOf(window) : marks.closed);
  }
  return day;
}

/** From one mark a minute to one a cell. */
function cellsOf(day: string): string {
  return Array.from({ length: minutesPerDay / cellMinutes }, (_, cell) => {
    const part = day.slice(cell * cellMinutes, (cell + 1) * cellMinutes);
    return part === part[0]!.repeat(cellMinutes) ? part[0] : marks.part;
  }).join('');
}

function openHoursOf(day: string): string {
  const spans = [...day.matchAll(/[^.]+/g)].map(
    ({ 0: run, index }) => `${formatTime(index)}-${formatTime(index + run.length)}`,
  );
  return spans.join(' ') || 'closed';
}

function describeWork({ cores, idleAfterMs }: { cores: Amount; idleAfterMs: number }): string {
  const share =
    'percent' in cores ? `${cores.percent}% of the cores` : `${cores.fixed} core${cores.fixed === 1 ? '' : 's'}`;
  return `${share}, after ${formatDuration(idleAfterMs)} without input`;
}

function formatDates(ranges: DateRange[]): string {
  return ranges
    .map(({ firstDay, lastDay }) => formatDate(firstDay) + (lastDay > firstDay ? `..${formatDate(lastDay)}` : ''))
    .join(', ');
}
