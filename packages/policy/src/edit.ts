// Changes a policy's text in place, so that an editor other than the admin's own keeps the comments and the layout.
import { formatDuration, GridError, parseDuration } from '@idlegrid/basics';
import { formatTime, formatWeekday, minutesPerDay } from './calendar.ts';
import { parsePolicy } from './parse.ts';
import type { Window } from './rules.ts';
import { statementsOf, valueAt, withPlainLineEnds } from './toml.ts';

/**
 * Replaces the windows of a pool or, without one, of [default]. An empty list means any time, and none at all means
 * the windows of [default]. The result is a valid policy.
 */
export function withWindows(source: string, pool: string | undefined, windows: Window[] | undefined): string {
  parsePolicy(source);
  const path = pool === undefined ? ['default'] : ['pool', pool];
  const name = path.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join('.');
  const { kept, tableAt, windowsAt } = removeWindows(withPlainLineEnds(source), path, name);

  if (windows?.length === 0) {
    if (tableAt === undefined) kept.push('', `[${name}]`, 'window = []');
    else kept.splice(tableAt + 1, 0, 'window = []');
  } else if (windows) {
    const tables = windows.map((window) => [`[[${name}.window]]`, ...formatWindow(window)].join('\n'));
    kept.splice(windowsAt ?? kept.length, 0, '', tables.join('\n\n'), '');
  } else if (kept.every((line) => line.trim() === '')) kept.push('[default]');
  const text = `${kept
    .filter((line, index) => line !== '' || kept[index - 1])
    .join('\n')
    .trimEnd()}\n`;
  parsePolicy(text);
  return text;
}

/** The other statements, and where among them the table's header stands and its last window's did. */
function removeWindows(
  text: string,
  path: string[],
  name: string,
): { kept: string[]; tableAt?: number; windowsAt?: number } {
  const kept: string[] = [];
  let [header, headerInTable] = ['', false];
  let tableAt, windowsAt;
  for (const statement of statementsOf(text)) {
    const isHeader = /^\s*\[/.test(statement);
    if (isHeader) [header, headerInTable] = [statement, valueAt(statement, path) !== undefined];
    const alone = isHeader ? statement : `${header}\n${statement}`;
    const isRemark = /^\s*(#|$)/.test(statement);
    if (isRemark || valueAt(alone, path) === undefined) kept.push(statement);
    else if (!headerInTable)
      throw new GridError(`Give ${name} a table of its own, [${name}], to edit its windows here.`);
    else if (valueAt(alone, [...path, 'window']) === undefined) {
      if (isHeader) tableAt = kept.length;
      kept.push(statement);
    } else if (isHeader) windowsAt = kept.length;
  }
  return { kept, tableAt, windowsAt };
}

function formatWindow({ days, fromMinute, toMinute, idleAfterMs, cores }: Window): string[] {
  const lines = [`days = "${formatDays(days)}"`];
  if (fromMinute !== 0 || toMinute !== minutesPerDay) {
    lines.push(`from = "${formatTime(fromMinute)}"`, `to = "${formatTime(toMinute)}"`);
  }
  if (idleAfterMs !== undefined) {
    const short = formatDuration(idleAfterMs);
    lines.push(`idle_after = "${parseDuration(short) === idleAfterMs ? short : `${idleAfterMs}ms`}"`);
  }
  if (cores) lines.push(`cores = ${'percent' in cores ? `"${cores.percent}%"` : cores.fixed}`);
  return lines;
}

function formatDays(days: number[]): string {
  const week = Array.from({ length: 7 }, (_, day) => (days.includes(day) ? '#' : '.')).join('');
  return [...week.matchAll(/#+/g)]
    .map(
      ({ 0: run, index }) => formatWeekday(index) + (run.length > 1 ? `-${formatWeekday(index + run.length - 1)}` : ''),
    )
    .join(', ')
    .toLowerCase();
}
