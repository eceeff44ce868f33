// Windows as TOML, in both of the ways that people write them: as tables, and as a list in braces.
import { formatDuration, parseDuration } from '@idlegrid/basics';
import { formatTime, formatWeekday, minutesPerDay } from './calendar.ts';
import { type Block, commentsIn, isSetting, keyIn, linesOf, partsOf } from './document.ts';
import type { Entry, ListSetting } from './list-text.ts';
import type { Reshaped } from './reshape.ts';
import type { Window } from './rules.ts';

/** Each key's value, as TOML. One that is left out has none. */
function valuesOf({ days, fromMinute, toMinute, idleAfterMs, cores }: Window): Record<string, string | undefined> {
  const time = (minute: number): string | undefined =>
    toMinute - fromMinute === minutesPerDay ? undefined : `"${formatTime(minute)}"`;
  return {
    days: `"${formatDays(days)}"`,
    from: time(fromMinute),
    to: time(toMinute),
    idle_after: idleAfterMs === undefined ? undefined : `"${formatExactly(idleAfterMs)}"`,
    cores: cores && ('percent' in cores ? `"${cores.percent}%"` : String(cores.fixed)),
  };
}

function formatExactly(ms: number): string {
  return parseDuration(formatDuration(ms)) === ms ? formatDuration(ms) : `${ms}ms`;
}

function formatDays(days: number[]): string {
  const week = Array.from({ length: 7 }, (_, day) => (days.includes(day) ? '#' : '.')).join('');
  const runs = [...week.matchAll(/#+/g)].map(
    ({ 0: run, index }) => formatWeekday(index) + (run.length > 1 ? `-${formatWeekday(index + run.length - 1)}` : ''),
  );
  return runs.join(', ').toLowerCase() || 'none';
}

export function settingsOf(window: Window): string[] {
  return Object.entries(valuesOf(window)).flatMap(([key, value]) => (value ? [`${key} = ${value}`] : []));
}

export function hasComment(block: Block): boolean {
  return commentsIn(linesOf(block).join('\n')).length > 0;
}

/** Changes only the values that differ. Every comment stays. */
export function rewriteTable(block: Block, old: Window, window: Window): Block {
  const [lines, oldValues] = [[...block.lines], valuesOf(old)];
  const indent = /^\s*/.exec(lines.find(isSetting) ?? '')![0];
  let next = 0;
  for (const [key, value] of Object.entries(valuesOf(window))) {
    const at = lines.findIndex((line) => keyIn(line)[0] === key);
    if (at >= 0) next = at + 1;
    if (value === oldValues[key]) continue;
    if (at >= 0) {
      const { start, comment } = partsOf(lines[at]!);
      if (value) lines[at] = start + value + comment;
      else if (comment.trim()) lines[at] = indent + comment.trim();
      else lines.splice(--next, 1);
    } else if (value) lines.splice(next++, 0, `${indent}${key} = ${value}`);
  }
  // In single brackets it could have no other beside it.
  return { ...block, header: block.header!.replace(/^(\s*)\[(?!\[)([^\]]*)\]/, '$1[[$2]]'), lines };
}

export function entryHasComment({ lead, value, comment }: Entry): boolean {
  return commentsIn(lead + value + comment).length > 0;
}

/** For the setting `window = [{ ... }, ...]`. */
export function rewriteList(list: ListSetting, old: Window[], windows: Reshaped[]): string {
  return list.with(
    windows.map(({ window, origin = -1 }) => {
      const entry = list.entries[origin] ?? list.newEntry('');
      return window === old[origin] ? entry : { ...entry, value: `{ ${settingsOf(window).join(', ')} }` };
    }),
  );
}
