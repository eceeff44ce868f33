import { type Layout, parseJson, stringifyJson } from '@idlegrid/protocol';
import { commonDelimiters } from '../formats.ts';
import { ResultColumns, scalarColumn } from './fields.ts';
import { spool } from './spool.ts';

export interface TableStyle {
  delimiter: string;
  header: boolean;
  spreadsheet: boolean;
}

/** The header must name fields that only the last result has, so the rows wait in `spoolFolder` until then. */
export async function* tableText(
  results: AsyncIterable<string[]>,
  layout: Layout,
  style: TableStyle,
  spoolFolder: string,
): AsyncGenerator<string | Buffer> {
  const columns = new ResultColumns(layout);
  const rowText = rowWriter(style);
  const width = (): number => columns.names.length || 1;
  // For each width that the table has had, how many pieces were written at it.
  const stretches: { width: number; pieces: number }[] = [];

  async function* pieces(): AsyncGenerator<string> {
    for await (const batch of results) {
      const rows = batch.map((json) => columns.rowOf(parseJson(json)));
      if (stretches.at(-1)?.width !== width()) stretches.push({ width: width(), pieces: 0 });
      stretches.at(-1)!.pieces++;
      yield rows.map((row) => rowText(row, width())).join('');
    }
  }

  let first = true;
  for await (const piece of spool(pieces(), spoolFolder)) {
    if (first && style.spreadsheet) yield '\uFEFF';
    if (first && style.header) yield rowText(columns.names.length > 0 ? columns.names : [scalarColumn], width());
    first = false;
    const stretch = stretches[0]!;
    if (--stretch.pieces === 0) stretches.shift();
    const padding = style.delimiter.repeat(width() - stretch.width);
    yield padding
      ? piece.toString().replace(/"[^"]*"|\n/g, (found) => (found === '\n' ? `${padding}\n` : found))
      : piece;
  }
}

const formula = /^[\t\r]|^\s*[=+\-@＝＋－＠]/;
const negativeNumber = /^-(\d+([.,]\d+)*|\.\d+)(e[+-]?\d+)?$/i;

function rowWriter({ delimiter, spreadsheet }: TableStyle): (row: unknown[], width: number) => string {
  const special = anyOf(['"', '\r', '\n', delimiter]);
  // A reader that has to find the delimiter, or takes it from its locale as Excel does, must not split at another.
  const specialAnywhere = anyOf(['"', '\r', '\n', delimiter, ...commonDelimiters]);

  return (row, width) => {
    const needsQuotes = spreadsheet || width === 1 ? specialAnywhere : special;
    let text = '';
    let blank = true;
    for (let index = 0; index < width; index++) {
      let cell = cellText(row[index]);
      if (spreadsheet && formula.test(cell) && !negativeNumber.test(cell)) cell = `'${cell}`;
      blank &&= cell.trim() === '';
      // Without any quotes, a row of empty cells would be read as a blank line and dropped.
      if (needsQuotes.test(cell) || (blank && index === width - 1)) cell = `"${cell.replaceAll('"', '""')}"`;
      text += index === 0 ? cell : delimiter + cell;
    }
    return `${text}\n`;
  };
}

function anyOf(characters: string[]): RegExp {
  return new RegExp(`[${characters.map((each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`).join('')}]`);
}

function cellText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return String(value);
  return value === undefined || value === null ? '' : stringifyJson(value);
}
