import { lengthClassOf } from '@idlegrid/policy/spells';
import type { SpellCounts } from '@idlegrid/protocol';

/** A PC's week: idle from 17:00 to 09:00, over the weekend, and for lunch from 12:00 to 13:00. */
export function officeWeek(cores = 4): SpellCounts {
  const spell = (hour: number, hours: number) => ({
    hour,
    lengthClass: lengthClassOf(hours * 60),
    spells: 1,
    returns: 1,
    minutes: hours * 60,
    startMinutes: 0,
  });
  const cells = [0, 1, 2, 3, 4].flatMap((day) => [spell(day * 24 + 12, 1), spell(day * 24 + 17, day === 4 ? 64 : 16)]);
  return { firstHour: 0, hours: 168, cores, cells };
}
