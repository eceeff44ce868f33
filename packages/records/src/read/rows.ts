// Lines to rows of cells, by RFC 4180, with the departures from it that real files make.
import { formatSize, GridError, limits } from '@idlegrid/protocol';
import { type Line, longestRow } from './lines.ts';

export interface Row {
  line: number;
  cells: string[];
  /** As it stands in the file. */
  text: string;
}

/** Takes lines one by one, since a quoted cell can span several. */
export class RowReader {
  readonly #delimiter: string;
  readonly #name: string;
  #open: { row: Row; cell: string; quoteLine: number } | undefined;

  constructor(delimiter: string, name: string) {
    this.#delimiter = delimiter;
    this.#name = name;
  }

  /** The row that this line ends, if it ends one and the row is not blank. */
  read({ number, text, ending }: Line): Row | undefined {
    const delimiter = this.#delimiter;
    const row = this.#open?.row ?? { line: number, cells: [], text: '' };
    row.text += text;

    for (let start = 0; start <= text.length;) {
      let end: number;
      if (!this.#open && text[start] === ' ') start = pastIndent(text, start, delimiter);
      if (this.#open || text[start] === '"') {
        const inside = this.#open ? 0 : start + 1;
        const quote = loneQuote(text, inside);
        if (quote === -1) {
          this.#open ??= { row, cell: '', quoteLine: number };
          this.#open.cell += unescape(text.slice(inside)) + ending;
          row.text += ending;
          if (row.text.length > longestRow) throw this.#unclosed(`within a record's ${formatSize(limits.recordBytes)}`);
          return undefined;
        }
        end = cellEnd(text, quote + 1, delimiter);
        if (end === quote + 1 || text.slice(quote + 1, end).trim() === '') {
          row.cells.push((this.#open?.cell ?? '') + unescape(text.slice(inside, quote)));
          this.#open = undefined;
        } else if (this.#open) {
          throw this.#unclosed(`before the next quote, on line ${number}`);
        } else {
          const wrapped = wrappedEnd(text, quote, delimiter);
          row.cells.push(wrapped === -1 ? text.slice(start, end) : unescape(text.slice(inside, wrapped - 1)));
          end = Math.max(end, wrapped);
        }
      } else {
        end = cellEnd(text, start, delimiter);
        row.cells.push(text.slice(start, end));
      }
      start = end + 1;
    }
    // A spreadsheet saves a blank row as delimiters alone. Quotes say that the empty cells are meant.
    return row.cells.every(isBlank) && !row.text.includes('"') ? undefined : row;
  }

  end(): void {
    if (this.#open) throw this.#unclosed('before the end of the file');
  }

  #unclosed(where: string): GridError {
    const { quoteLine } = this.#open!;
    this.#open = undefined;
    return new GridError(
      `Line ${quoteLine} of ${this.#name} has an unclosed quote: the field does not end ${where}. ` +
        'Close it, and write each quote inside a quoted field twice ("").',
    );
  }
}

export function isBlank(cell: string): boolean {
  return cell.trim() === '';
}

function cellEnd(text: string, from: number, delimiter: string): number {
  const end = text.indexOf(delimiter, from);
  return end === -1 ? text.length : end;
}

/** The first quote that is not one of a doubled pair. */
function loneQuote(text: string, from: number): number {
  let quote = text.indexOf('"', from);
  while (quote !== -1 && text[quote + 1] === '"') quote = text.indexOf('"', quote + 2);
  return quote;
}

/** People type a space after the delimiter. It is no part of a cell that is properly quoted. */
function pastIndent(text: string, start: number, delimiter: string): number {
  let opening = start;
  while (text[opening] === ' ' && delimiter !== ' ') opening++;
  const closing = text[opening] === '"' ? loneQuote(text, opening + 1) : -1;
  return closing !== -1 && cellEnd(text, closing + 1, delimiter) === closing + 1 ? opening : start;
}

function unescape(text: string): string {
  return text.includes('"') ? text.replaceAll('""', '"') : text;
}

/**
 * Where a quoted cell ends whose inner quotes were not doubled: `"a "big" one"` or `"12" pipe"`.
 * -1 where the cell merely starts with a quotation: `"Big" Joe` or `"this" or "that"`.
 */
function wrappedEnd(text: string, stray: number, delimiter: string): number {
  const strayOpens = text[stray - 1] === ' ';
  for (let quote = text.indexOf('"', stray + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    if (text[quote - 1] === delimiter) break;
    if (quote + 1 === text.length || text[quote + 1] === delimiter) return quote + 1;
    if (!strayOpens && text[quote - 1] === ' ') break;
  }
  return -1;
}
