// A sheet's XML as rows of values.
import { GridError } from '@idlegrid/basics';
import { excerpt } from '../columns.ts';
import { type Archive, damaged } from './archive.ts';
import { type Book, isTrue, type Sheet } from './book.ts';
import { excel, most } from './limits.ts';
import { isoJson, type Meaning, numberJson } from './numbers.ts';
import { columnLetters, columnOf } from './references.ts';
import type { SharedTexts } from './shared-texts.ts';
import { typeOfKind } from './typed-text.ts';
import { type Attributes, TextGatherer, unescapeText, visit, type Visitor } from './xml.ts';

/** A value's JSON, or the number of a shared text, which is looked up only when its record is made. */
export type Cell = string | number;

export interface SheetRow {
  number: number;
  /** By column. An empty cell is undefined. */
  cells: (Cell | undefined)[];
  /** How many the file holds, and the length of those that are JSON. */
  stored: number;
  length: number;
  /** By column, the type of each date or time. */
  types?: (string | undefined)[];
  /** The first formula in it whose value the file lacks. */
  uncalculated?: string;
}

export interface Workbook extends Book {
  archive: Archive;
  texts: SharedTexts;
  meaningOf: (style: number) => Meaning;
}

/** The rows that hold anything, a batch for each piece of the sheet. */
export async function* rowsOf(workbook: Workbook, sheet: Sheet): AsyncGenerator<SheetRow[]> {
  const visitor = new RowVisitor(workbook, sheet);
  for await (const _ of visit(workbook.archive, sheet.part, most.largePartBytes, visitor)) yield visitor.rows.splice(0);
}

export function placeOf({ archive }: Workbook, sheet: Sheet): string {
  return `sheet ${excerpt(sheet.name)} in ${archive.name}`;
}

export function uncalculated(address: string, place: string): GridError {
  return new GridError(
    `Cell ${address} of ${place} has a formula, but the file does not hold its value: the program that wrote it does not calculate. ` +
      'Open it in Excel and save it. In LibreOffice, press Ctrl+Shift+F9 before saving.',
  );
}

class RowVisitor implements Visitor {
  readonly rows: SheetRow[] = [];
  readonly #workbook: Workbook;
  readonly #sheet: Sheet;
  readonly #gatherer: TextGatherer;
  #row: SheetRow = { number: 0, cells: [], stored: 0, length: 0 };
  #column = -1;
  #cell: Attributes | undefined;
  #isInData = false;
  #isFormula = false;
  #hasValue = false;

  constructor(workbook: Workbook, sheet: Sheet) {
    this.#workbook = workbook;
    this.#sheet = sheet;
    this.#gatherer = new TextGatherer(workbook.archive);
  }

  open(name: string, attributes: () => Attributes): void {
    if (this.#cell) {
      if (name === 'f') this.#isFormula = true;
      else if (name === 'v' || name === 'is') {
        // Some writers give inline text a value as well.
        this.#gatherer.take();
        this.#hasValue = true;
      }
      this.#gatherer.open(name);
    } else if (!this.#isInData) this.#isInData = name === 'sheetData';
    else if (name === 'c') this.#openCell(attributes());
    else if (name === 'row') this.#openRow(attributes());
  }

  text(text: string): void {
    this.#gatherer.add(text);
  }

  close(name: string): void {
    if (name === 'c' && this.#cell) this.#closeCell(this.#cell);
    else if (this.#cell) this.#gatherer.close(name);
    else if (name === 'sheetData') this.#isInData = false;
    else if (name === 'row' && this.#isInData && this.#row.stored > 0) this.rows.push(this.#row);
  }

  /** A row or a cell with no address follows the one before it. */
  #openRow({ r: address }: Attributes): void {
    const number = address === undefined ? this.#row.number + 1 : Number(address);
    if (!Number.isSafeInteger(number) || number <= this.#row.number)
      throw this.#damaged(`the row after ${this.#row.number} is out of order`);
    this.#row = { number, cells: [], stored: 0, length: 0 };
    this.#column = -1;
  }

  #openCell(attributes: Attributes): void {
    this.#column = attributes.r === undefined ? this.#column + 1 : columnOf(attributes.r);
    if (this.#column < 0 || this.#column >= excel.columns)
      throw this.#damaged(`a cell of row ${this.#row.number} lies outside the sheet`);
    this.#cell = attributes;
    this.#isFormula = this.#hasValue = false;
  }

  #closeCell({ t: type = 'n', s: style }: Attributes): void {
    const [row, stored] = [this.#row, this.#gatherer.take()];
    const isText = type === 'str' || type === 'inlineStr';
    const isEmpty = isText ? stored === '' : stored.trim() === '';
    this.#cell = undefined;
    // XlsxWriter and its like store 0 for every formula.
    const isStandIn = stored === '0' && type !== 's' && this.#workbook.isUncalculated;
    if (this.#isFormula && (isStandIn || (isEmpty && !(isText && this.#hasValue))))
      row.uncalculated ??= this.#address();
    else if (isEmpty) return;
    const meaning = this.#workbook.meaningOf(Number(style ?? 0));
    const cell = isEmpty ? '""' : this.#valueOf(stored, type, meaning);
    if (cell === undefined)
      throw this.#damaged(`cell ${this.#address()} holds ${excerpt(stored)}, which its type cannot`);
    row.stored++;
    const dateType = type === 'n' || type === 'd' ? typeOfKind[meaning.kind] : undefined;
    if (dateType) (row.types ??= [])[this.#column] = dateType;
    if (typeof cell === 'string') row.length += cell.length;
    // Such a row is rejected, and need not be held whole.
    if (row.length <= most.rowLength) row.cells[this.#column] = cell;
  }

  #valueOf(stored: string, type: string, meaning: Meaning): Cell | undefined {
    const { texts, is1904 } = this.#workbook;
    if (type === 'n') return numberJson(stored, meaning, is1904, this.#isFormula);
    if (type === 'b') return String(isTrue(stored.trim().toLowerCase()));
    if (type === 'd') return isoJson(stored, meaning);
    if (type !== 's') return JSON.stringify(unescapeText(stored));
    const index = Number(stored);
    return Number.isInteger(index) && index >= 0 && index < texts.count ? index : undefined;
  }

  #address(): string {
    return `${columnLetters(this.#column)}${this.#row.number}`;
  }

  #damaged(fault: string): GridError {
    return damaged(placeOf(this.#workbook, this.#sheet), fault);
  }
}
