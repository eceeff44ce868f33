// Random policies, and what the function that agents obey makes of each minute of their weeks.
import { parsePolicy, rulesFor, type Window } from '@idlegrid/policy';
import { formatTime, formatWeekday, windowOn } from '@idlegrid/policy/calendar';
import * as fc from 'fast-check';

export const everyDay = [0, 1, 2, 3, 4, 5, 6];
export const closed = 'closed';

/** Mostly a few hours, so that windows often meet and overlap. */
const minute = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom(0, 450, 540, 780, 1080) },
  { weight: 1, arbitrary: fc.nat(1439) },
);

export const anyTimes = fc
  .record({
    days: fc.subarray(everyDay, { minLength: 1 }),
    fromMinute: minute,
    toMinute: minute.map((to) => to || 1440),
  })
  .filter(({ fromMinute, toMinute }) => fromMinute !== toMinute);

const anySetting = fc.constantFrom(
  {},
  {},
  {},
  { cores: { percent: 50 } },
  { cores: { fixed: 0 } },
  { idleAfterMs: 60_000 },
);
export const anyWindow = fc.tuple(anyTimes, anySetting).map(([times, setting]): Window => ({ ...times, ...setting }));

export function meaningOf(setting: Partial<Window> | undefined): string {
  const { cores, idleAfterMs } = setting ?? {};
  return setting ? `${cores ? Object.entries(cores).join() : 'usual'} ${idleAfterMs}` : closed;
}

export function minutesUnder(windows: Window[]): string[] {
  const rules = { windows } as never;
  const [minutes, meanings] = [[] as string[], new Map<Window | undefined, string>()];
  for (let at = 0; at < 7 * 1440; at++)
    minutes.push(meanings.getOrInsertComputed(windowOn(rules, Math.floor(at / 1440), at % 1440), meaningOf));
  return minutes;
}

export function minutesIn(text: string, pool?: string | null): string[] {
  return minutesUnder(rulesFor(parsePolicy(text), [pool ?? '']).windows);
}

/** As runs, which compare quickly and read well in a failure. */
export function inWords(minutes: string[]): string[] {
  const runs = [];
  for (let at = 0; at < minutes.length; at++)
    if (at === 0 || minutes[at] !== minutes[at - 1])
      runs.push(`${formatWeekday(Math.floor(at / 1440))} ${formatTime(at % 1440)} ${minutes[at]}`);
  return runs;
}

/** One text for each window, as an admin might type it: a table, or an entry of a list. Comments name their window. */
export function typed(table: string, windows: Window[], form: 'tables' | 'plain tables' | 'list'): string[] {
  return windows.map(({ days, fromMinute, toMinute, cores, idleAfterMs }, index) => {
    const settings = [
      `days=${JSON.stringify(days.map(formatWeekday))}`,
      `from = '${formatTime(fromMinute)}'`,
      `to   = '${formatTime(toMinute)}'`,
      ...(cores ? [`cores = ${'percent' in cores ? `'${cores.percent}%'` : cores.fixed}`] : []),
      ...(idleAfterMs ? ['idle_after = "1 minute"'] : []),
    ];
    const [above, beside] = [`# above ${table} ${index}`, `# beside ${table} ${index}, [ {`];
    if (form === 'list') return `  ${above}\n  {${settings.join(',')}}, ${beside}\n`;
    if (form === 'plain tables') return `[[${table}.window]]\n${settings.join('\n')}\n`;
    return `${above}\n[[${table}.window]]\n${settings.with(2, `${settings[2]} ${beside}`).join('\n')}\n`;
  });
}

/** A table with a setting and its windows. `texts` are those of the windows. */
export function anyTable(table: string) {
  const forms = fc.constantFrom('tables', 'plain tables', 'list');
  return fc.tuple(fc.array(anyWindow, { maxLength: 4 }), forms).map(([windows, form]) => {
    const texts = typed(table, windows, form);
    const body = form === 'list' ? `window = [\n${texts.join('')}]\n` : `\n${texts.join('\n')}`;
    return { windows, texts, form, text: `[${table}]\nidle_after = "7m" # of ${table}\n${body}\n` };
  });
}
