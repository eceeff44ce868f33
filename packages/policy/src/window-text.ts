// Windows as TOML, in both of the ways that people write them: as tables, and as a list in braces.
import { formatDuration, parseDuration } from '@idlegrid/basics';
import { formatTime, formatWeekday, minutesPerDay } from './calendar.ts';
import { type Block, commentsIn, isSetting, keyIn, linesOf, partsOf } from './document.ts';
import type { Reshaped } from './reshape.ts';
import type { Window } from './rules.ts';
import { tokensOf } from './toml.ts';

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

/** A window in a list. `lead` has the line break and the comments before it, and `comment` is the one on its line. */
interface Entry {
  lead: string;
  braces: string;
  comment: string;
}

/** The setting `window = [{ ... }, ...]`. */
export class WindowList {
  readonly #entries: Entry[] = [];
  readonly #start: string;
  readonly #end: string;
  readonly #endsWithComma: boolean = false;

  constructor(setting: string) {
    const { start, value, comment } = partsOf(setting);
    const list = value.startsWith('[') ? value : `[${value}]`;
    let done = /^\[(?:[ \t]*#.*)?/.exec(list)![0].length;
    this.#start = start + list.slice(0, done);
    let opening = 0;
    for (const { 0: token, index } of tokensOf(list)) {
      if (token === '{') opening = index;
      if (token !== '}') continue;
      const [trail, comma, remark = ''] = /^([ \t]*,)?([ \t]*#.*)?/.exec(list.slice(index + 1))!;
      const lead = withoutCommas(list.slice(done, opening));
      this.#entries.push({ lead, braces: list.slice(opening, index + 1), comment: remark });
      this.#endsWithComma = comma !== undefined;
      done = index + 1 + trail.length;
    }
    this.#end = withoutCommas(list.slice(done)) + comment;
  }

  hasComment(origin: number): boolean {
    return commentsIn(Object.values(this.#entries[origin]!).join('')).length > 0;
  }

  rewrite(old: Window[], windows: Reshaped[]): string {
    const newLead = /\n[ \t]*$/.exec(this.#entries.at(-1)!.lead)?.[0] ?? ' ';
    let [text, endsInComment] = [this.#start, commentsIn(this.#start).length > 0];
    const add = (more: string): void => void (text += endsInComment && !more.startsWith('\n') ? `\n${more}` : more);
    for (const [index, { window, origin }] of windows.entries()) {
      const { lead, braces, comment } = this.#entries[origin ?? -1] ?? { lead: newLead, braces: '', comment: '' };
      const comma = index < windows.length - 1 || this.#endsWithComma ? ',' : '';
      add(lead.includes('\n') ? lead : index > 0 ? lead || ' ' : /^[ \t]*/.exec(this.#entries[0]!.lead)![0]);
      text += (window === old[origin ?? -1] ? braces : `{ ${settingsOf(window).join(', ')} }`) + comma + comment;
      endsInComment = comment !== '';
    }
    add(this.#end);
    return text;
  }
}

/** Those in comments stay. */
function withoutCommas(gap: string): string {
  return gap.replaceAll(/(#.*)|,/g, '$1');
}
