// Finds a table's header and columns from its first lines.
import { GridError } from '@idlegrid/basics';
import { checkColumns, excerpt, positionalName } from '../columns.ts';
import { isSpacedTable } from './dialect.ts';
import type { Line } from './lines.ts';
import { hasRowNames, numberRepeats } from './row-names.ts';
import type { Dialect, Row } from './rows.ts';
import { looksLikeHeader, rowsOfSample, usedWidth, usualWidth } from './sample.ts';
import { findTitles, refuseSecondTable, refuseTitle } from './titles.ts';

export interface Shape extends Dialect {
  /** Where the table starts, below any titles. */
  firstLine: number;
  columns: string[];
  /** More than the columns, where the file ends its rows with empty cells that have no name. */
  paddedWidth: number;
  notes: string[];
}

type Columns = Pick<Shape, 'columns' | 'paddedWidth' | 'notes'>;

export function findShape(sample: Line[], delimiter: string, hasHeader: boolean, name: string): Shape {
  const rows = rowsOfSample(sample, { delimiter });
  const titles = hasHeader ? findTitles(rows, delimiter) : [];
  const table = rows.slice(titles.length);
  const [first, ...body] = table;
  if (!first) return { delimiter, firstLine: 1, columns: [], paddedWidth: 0, notes: [] };

  if (titles.length > 0) refuseSecondTable(first, body, name);
  const { notes, ...columns } = hasHeader ? namedColumns(first, body, delimiter, name) : numberedColumns(table, name);
  if (titles.length > 0) notes.unshift(titleNote(titles, first, name));
  return { delimiter, spaced: isSpacedTable(table, delimiter), firstLine: first.line, ...columns, notes };
}

function numberedColumns(rows: Row[], name: string): Columns {
  const columns = Array.from({ length: usualWidth(rows) }, (_, index) => positionalName(index));
  checkColumns(columns, `Line ${rows[0]!.line} of ${name}`, '');
  return { columns, paddedWidth: columns.length, notes: [] };
}

function namedColumns(header: Row, body: Row[], delimiter: string, name: string): Columns {
  const place = `Line ${header.line} of ${name}`;
  const names = header.cells.slice(0, usedWidth(header) || 1).map((cell) => cell.trim());
  if (hasRowNames(header, body, delimiter)) return columnsAfterRowNames(names, place);

  refuseTitle(header, body, delimiter, name);
  // The first column may stay nameless, as the index that pandas and R write is.
  const columns = names.map((each, index) => (each === '' && index > 0 ? positionalName(index) : each));
  checkColumns(columns, place, 'Rename one of them or, if that line is a record, pass --no-header.');
  refuseShortRows(header, body, place);
  const bodyWidth = body[0]?.cells.length ?? 0;
  const padded = body.every((row) => row.cells.length === bodyWidth);
  return { columns, paddedWidth: Math.max(header.cells.length, padded ? bodyWidth : 0), notes: [] };
}

/** Where no row fits the header, the fault is the file's, and to reject each row would not say so. */
function refuseShortRows(header: Row, body: Row[], place: string): void {
  const width = usedWidth(header);
  if (body.length < 2 || body.some((row) => row.cells.length >= width)) return;
  const second = body[0]!;
  const title = looksLikeHeader(second) ? ` If it is a title, pass --skip-rows ${second.line - 1}.` : '';
  throw new GridError(
    `${place}, ${excerpt(header.text)}, has ${width} fields, but the rows below it have ${usualWidth(body)}.${title} ` +
      'If it is the header, each row needs its delimiter, and a field for every column, even an empty one.',
  );
}

function columnsAfterRowNames(names: string[], place: string): Columns {
  const columns = ['', ...numberRepeats(names)];
  checkColumns(columns, place, '');
  const notes = [`${place} has one name too few, as R writes it. Each row's first field is read as the column "".`];
  const renamed = columns.slice(1).find((column, index) => column !== names[index]);
  if (renamed) notes.push(`${place} repeats names, so the repeats are numbered, as in ${excerpt(renamed)}.`);
  return { columns, paddedWidth: columns.length, notes };
}

function titleNote(titles: Row[], header: Row, name: string): string {
  const { line, text } = titles[0]!;
  const more = titles.length > 1 ? `, and so is all down to line ${titles.at(-1)!.line}` : '';
  return `Line ${line} of ${name}, ${excerpt(text)}, is passed over as a title${more}. The header is line ${header.line}.`;
}
