import { countOf } from '@idlegrid/basics/units';
import { formatTime, formatWeekday, minutesPerDay } from '@idlegrid/policy/calendar';
import type { Amount } from '@idlegrid/policy/rules';
import type { Times } from '@idlegrid/policy/week';

export function describeCores(cores: Amount): string {
  return 'percent' in cores ? `${cores.percent}%` : countOf(cores.fixed, 'core');
}

/** For days that follow one another. */
export function describeTimes({ days, fromMinute, toMinute }: Times): string {
  const [first, last] = [formatWeekday(days[0]!), formatWeekday(days.at(-1)!)];
  const hours =
    toMinute - fromMinute === minutesPerDay ? 'all day' : `${formatTime(fromMinute)}–${formatTime(toMinute)}`;
  return `${first === last ? first : `${first}–${last}`} ${hours}${toMinute <= fromMinute ? ' overnight' : ''}`;
}
