// Finds how a table's cells are separated, from its first lines.
import type { ReadOptions } from '@idlegrid/protocol';
import { commonDelimiters } from '../columns.ts';
import type { Line } from './lines.ts';
import type { Row } from './rows.ts';
import { isSpaced, rowsOfSample, usualWidth } from './sample.ts';

export function findDelimiter(sample: Line[], options: ReadOptions): string {
  const readings = candidates(sample, options).map((delimiter) => ({
    delimiter,
    merit: meritOf(rowsOfSample(sample, { delimiter }), delimiter),
  }));
  return readings.reduce((best, reading) => (beats(reading.merit, best.merit) ? reading : best)).delimiter;
}

/** Spaces are layout, not data, where the first row and most of the others have one after each delimiter. */
export function isSpacedTable([first, ...others]: Row[], delimiter: string): boolean {
  if (!first || !isSpaced(first, delimiter)) return false;
  // Some writers leave the space out before a quote, where many readers would stumble over it.
  const padded = others.map((row) => ({ ...row, text: row.text.replaceAll(`${delimiter}"`, `${delimiter} "`) }));
  return padded.filter((row) => isSpaced(row, delimiter)).length * 2 > others.length;
}

function candidates([first, second]: Line[], { format, header = true }: ReadOptions): string[] {
  const text = first?.text ?? '';
  if (header && isSpacedByR(text.slice(0, 2 ** 20), second?.text ?? '')) return [' '];
  if (format !== 'tsv') return commonDelimiters;
  // A TSV is taken at its word, unless its header has another delimiter and no tab.
  if (!header || text.includes('\t')) return ['\t'];
  return ['\t', ...commonDelimiters.filter((delimiter) => text.includes(delimiter))];
}

/** By default, R's write.table puts a space between quoted names. With one column, only its rows show that. */
function isSpacedByR(header: string, row: string): boolean {
  if (/^"[^"]*"( "[^"]*")+$/.test(header)) return true;
  // R calls a lone vector "x", and numbers rows that have no names.
  return header === '"x"' ? /^"[^"]*" \S/.test(row) : /^"[^"]*"$/.test(header) && row.startsWith('"1" ');
}

/** A delimiter scores for the rows that it splits alike, more if it splits the first too. More cells break a tie. */
function meritOf(rows: Row[], delimiter: string): number[] {
  // A comma in a title says nothing about the table, if the next row has none.
  const startsWithProse = rows[1]?.cells.length === 1 && isSpaced(rows[0]!, delimiter);
  const widths = rows.slice(startsWithProse ? 1 : 0).map((row) => row.cells.length);
  const [firstWidth = 1] = widths;
  const rowsOf = (width: number): number => (width > 1 ? widths.filter((each) => each === width).length : 0);
  return [Math.max(rowsOf(usualWidth(rows)), rowsOf(firstWidth)) * (firstWidth > 1 ? 1.5 : 1), firstWidth];
}

function beats(merit: number[], other: number[]): boolean {
  return (merit.map((each, index) => each - other[index]!).find((lead) => lead !== 0) ?? 0) > 0;
}
