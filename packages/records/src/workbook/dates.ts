// A task gets dates and times as text. A column that held them in the input is written as dates and times again.
import type { Meaning } from './numbers.ts';
import { styles } from './parts.ts';

const dayMs = 86_400_000;
const epochMs = Date.UTC(1899, 11, 30);
/** Excel and LibreOffice count earlier days differently. */
const firstDay = '1900-03-01';

/** The column types of a layout, which Parquet and databases use too. */
export const typeOfKind: Partial<Record<Meaning['kind'], string>> = {
  date: 'date',
  datetime: 'timestamp(MILLIS)',
  time: 'time(MILLIS)',
  duration: 'time(MILLIS)',
};

interface DateCell {
  days: number;
  style: string;
}

export function holdsDates(type: string | undefined): boolean {
  return /^(date|time\(|timestamp\(|int96)/.test(type ?? '');
}

/** Undefined for text that a cell cannot hold exactly, as with a zone or microseconds. */
export function dateCellOf(text: string): DateCell | undefined {
  return dayCell(text) ?? timeCell(text);
}

function dayCell(text: string): DateCell | undefined {
  const [, date, time] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d(?:\.\d{1,3}0*)?))?$/.exec(text) ?? [];
  if (date === undefined || date < firstDay) return undefined;
  const moment = new Date(`${date}T${time ?? '00:00'}Z`);
  // JavaScript reads 30 February as a day in March.
  if (moment.getUTCDate() !== Number(date.slice(-2))) return undefined;
  return { days: (moment.getTime() - epochMs) / dayMs, style: time === undefined ? styles.date : styles.dateAndTime };
}

function timeCell(text: string): DateCell | undefined {
  const [found, hours, minutes, seconds] = /^(\d{2,6}):([0-5]\d):([0-5]\d(?:\.\d{1,3}0*)?)$/.exec(text) ?? [];
  if (!found) return undefined;
  return { days: (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) / 86_400, style: styles.time };
}
