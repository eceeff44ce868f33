// A sheet's rows as its owner sees them: with their texts looked up, their merges applied, and no blank ones.
import { formatSize } from '@idlegrid/basics';
import { tooLarge } from './archive.ts';
import type { Sheet } from './book.ts';
import { most } from './limits.ts';
import { type Merge, Merges } from './merges.ts';
import { type Cell, placeOf, rowsOf, type SheetRow, uncalculated, type Workbook } from './rows.ts';

export interface TableRow {
  number: number;
  /** Each cell's JSON, by column. A merge's value is only in the first of its columns. */
  cells: (string | undefined)[];
  types: SheetRow['types'];
  merges: Merge[];
  /** Of its JSON. Past a record's limit, the later cells are left out. */
  length: number;
}

const batchLength = 64 * 1024;

export async function* tableRowsOf(workbook: Workbook, sheet: Sheet, skipRows: number): AsyncGenerator<TableRow[]> {
  const { archive, texts, textsPart } = workbook;
  const merges = await Merges.read(archive, sheet.part);
  const jsonOf = (cell: Cell | undefined): string | undefined => (typeof cell === 'number' ? texts.json(cell) : cell);
  let allowance = most.growth.bytes + archive.sizeOf(sheet.part) + archive.sizeOf(textsPart ?? '');
  let widest = 0;

  function lookUp(row: SheetRow, covering: Merge[]): TableRow {
    const cells: TableRow['cells'] = [];
    let length = 0;
    for (let column = 0; column < row.cells.length && length <= most.rowLength; column++) {
      const json = jsonOf(row.cells[column]);
      cells.push(json);
      length += json?.length ?? 0;
    }
    for (const { left, right } of covering) length += (right - left) * (cells[left]?.length ?? 0);
    return { number: row.number, cells, types: row.types, merges: covering, length: Math.max(length, row.length) };
  }

  for await (const rows of rowsOf(workbook, sheet)) {
    let [batch, length] = [[] as TableRow[], 0];
    for (const row of rows) {
      if (row.uncalculated && row.number > skipRows) throw uncalculated(row.uncalculated, placeOf(workbook, sheet));
      // Judged before the merges apply, so that a record whose cells are all merged over two rows comes once.
      const isBlank = row.cells.every((cell) => isBlankJson(jsonOf(cell)));
      const found = isBlank ? undefined : lookUp(row, merges.cover(row));
      widest = Math.max(widest, row.cells.length);
      const cost = (found?.length ?? 0) + '"",'.length * widest;
      if ((allowance += row.stored * most.growth.bytesPerCell - cost) < 0) {
        const excess = `by row ${row.number}, a few cells have grown into over ${formatSize(most.growth.bytes)} of records`;
        throw tooLarge(placeOf(workbook, sheet), excess);
      }
      if (!found || row.number <= skipRows) continue;
      batch.push(found);
      if ((length += cost) < batchLength) continue;
      yield batch;
      [batch, length] = [[], 0];
    }
    yield batch;
  }
}

export function isBlankJson(json: string | undefined): boolean {
  return json === undefined || /^"\s*"$/.test(json);
}
