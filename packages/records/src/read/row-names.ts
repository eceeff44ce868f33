// R's write.table starts each row with its name, and gives that column no cell in the header.
import { columnKey } from '../columns.ts';
import { isBlank, type Row } from './rows.ts';
import { isNumeric, looksLikeHeader, usualWidth } from './sample.ts';

/**
 * A row is also one cell too wide under a title, with a delimiter at its end, or with one in a value. To mistake
 * those for row names would put every value under the wrong name, so the table must show another sign of R.
 */
export function hasRowNames(header: Row, body: Row[], delimiter: string): boolean {
  const width = header.cells.length + 1;
  if (usualWidth(body) !== width || header.cells.some(isBlank)) return false;
  if (body.some((row) => row.cells.length === width - 1)) return false;
  const rows = body.filter((row) => row.cells.length === width);
  if (rows.every((row) => isBlank(row.cells.at(-1)!)) || looksLikeHeader(rows[0]!)) return false;

  const names = rows.map((row) => row.cells[0]!);
  if (new Set(names).size < names.length || names.some(isBlank)) return false;
  const counted = names.every((name, index) => name === String(index + 1));
  // One name alone is likelier a title. R calls a lone vector "x".
  if (width === 2 && !counted && header.cells[0] !== 'x') return false;
  if ([header, ...rows].every((row) => row.text.startsWith('"'))) return true;

  // Without quotes, a comma may be a value's own, and a first name such as "id" belongs to the first column.
  if (delimiter === ',' || /(^|[ _.])(id|no|nr|name|key|code)$/i.test(header.cells[0]!.trim())) return false;
  const isMeasure = (cell: string): boolean => cell === 'NA' || Number.isFinite(Number(cell.replace(',', '.')));
  return counted || (!names.some(isNumeric) && rows.every((row) => row.cells.slice(1).every(isMeasure)));
}

/** A matrix may repeat its columns' names. R and pandas read them as `x`, `x.1`, `x.2`. */
export function numberRepeats(names: string[]): string[] {
  const taken = new Set(names.map(columnKey));
  const repeats = new Map<string, number>();
  return names.map((name) => {
    const key = columnKey(name);
    let number = repeats.get(key) ?? 0;
    while (number > 0 && taken.has(`${key}.${number}`)) number++;
    repeats.set(key, number + 1);
    return number === 0 ? name : `${name}.${number}`;
  });
}
