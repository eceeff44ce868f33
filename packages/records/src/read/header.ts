// Finds a table's delimiter and columns from its first lines.
import { GridError } from '@idlegrid/basics';
import { checkColumns, excerpt, positionalName } from '../columns.ts';
import type { Line } from './lines.ts';
import { isBlank, type Row, RowReader } from './rows.ts';

export const sampleRows = 100;

export interface Shape {
  delimiter: string;
  columns: string[];
  /** More than the columns, where the file ends its rows with empty cells that have no name. */
  paddedWidth: number;
}

export function findShape(sample: Line[], delimiters: string[], header: boolean, name: string): Shape {
  const readings = delimiters.map((delimiter) => {
    const rows = rowsOfSample(sample, delimiter);
    return { delimiter, rows, merit: meritOf(rows) };
  });
  const { delimiter, rows } = readings.reduce((best, reading) => (beats(reading.merit, best.merit) ? reading : best));
  const [first, ...body] = rows;
  if (!first) return { delimiter, columns: [], paddedWidth: 0 };

  const place = `Line ${first.line} of ${name}`;
  if (!header) {
    const width = commonest(rows.map((row) => row.cells.length));
    const columns = Array.from({ length: width }, (_, index) => positionalName(index));
    checkColumns(columns, place, '');
    return { delimiter, columns, paddedWidth: width };
  }

  refuseTitle(first, body, place);
  refuseGroupHeadings(first, body, place);
  const names = first.cells.slice(0, usedWidth(first) || 1).map((cell) => cell.trim());
  // The first column may stay nameless, as the index that pandas and R write is.
  const columns = names.map((each, index) => (each === '' && index > 0 ? positionalName(index) : each));
  checkColumns(columns, place, 'Rename one of them or, if that line is a record, pass --no-header.');
  const bodyWidth = body[0]?.cells.length ?? 0;
  const padded = body.length > 1 && body.every((row) => row.cells.length === bodyWidth);
  return { delimiter, columns, paddedWidth: Math.max(first.cells.length, padded ? bodyWidth : 0) };
}

function rowsOfSample(sample: Line[], delimiter: string): Row[] {
  const reader = new RowReader(delimiter, '');
  const rows: Row[] = [];
  try {
    for (const line of sample) {
      const row = reader.read(line);
      if (row && rows.push(row) === sampleRows) break;
    }
  } catch {
    // The quotes make no sense with this delimiter. Should it win even so, the real reading says where.
  }
  return rows;
}

/** For a delimiter speaks how many rows it splits alike, more so if it splits the first too; then, into how many cells. */
function meritOf(rows: Row[]): number[] {
  const widths = rows.map((row) => row.cells.length);
  const [firstWidth = 1] = widths;
  const usualWidth = commonest(widths);
  const rowsOf = (width: number): number => (width > 1 ? widths.filter((each) => each === width).length : 0);
  return [Math.max(rowsOf(usualWidth), rowsOf(firstWidth)) * (firstWidth > 1 ? 1.5 : 1), firstWidth];
}

function beats(merit: number[], other: number[]): boolean {
  return (merit.map((each, index) => each - other[index]!).find((lead) => lead !== 0) ?? 0) > 0;
}

/** The earliest, of those that come most often. */
function commonest(widths: number[]): number {
  const counts = new Map<number, number>();
  for (const width of widths) counts.set(width, (counts.get(width) ?? 0) + 1);
  return [...counts].reduce((best, entry) => (entry[1] > best[1] ? entry : best), [1, 0])[0];
}

function usedWidth(row: Row): number {
  return row.cells.findLastIndex((cell) => !isBlank(cell)) + 1;
}

/** A title is narrower than the table below it, even where a spreadsheet has padded it with empty cells. */
function refuseTitle(first: Row, body: Row[], place: string): void {
  const named = usedWidth(first);
  const wider = body.filter((row) => usedWidth(row) > named);
  if (wider.length < 2 || wider.length * 2 < body.length) return;
  const width = commonest(wider.map((row) => row.cells.length));
  const table = wider.filter((row) => row.cells.length === width);
  // A later row that fits shows that the header is right, and the wider rows wrong.
  if (named > 1 && body.some((row) => row.line > table[0]!.line && row.cells.length === named)) return;
  const widest = Math.max(...table.map(usedWidth));
  const header = table.find((row) => usedWidth(row) === widest)!;
  throw new GridError(
    `${place}, ${excerpt(first.text)}, looks like a title: it names ${named} of the ${widest} columns below it. ` +
      `If the header is line ${header.line}, pass --skip-rows ${header.line - 1}. Otherwise name every column` +
      (named === 1 ? ' or, if there is only one, put its values in quotes.' : '.'),
  );
}

/** Merged cells above the header leave gaps in the first row, over a full row of words with numbers below it. */
function refuseGroupHeadings(first: Row, [second, third]: Row[], place: string): void {
  const isNumber = (cell: string): boolean => /^[^\p{L}]*$/u.test(cell) && /\d/.test(cell);
  if (!second || !third?.cells.some(isNumber) || second.cells.some((cell) => isBlank(cell) || isNumber(cell))) return;
  if (!first.cells.slice(1, usedWidth(first)).some(isBlank)) return;
  throw new GridError(
    `${place}, ${excerpt(first.text)}, looks like a title: it leaves columns without a name. ` +
      `If the header is line ${second.line}, pass --skip-rows ${second.line - 1}. Otherwise name every column.`,
  );
}
