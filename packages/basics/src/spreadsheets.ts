const formula = /^[\t\r]|^\s*[=+\-@＝＋－＠]/;
const negativeNumber = /^-(\d+([.,]\d+)*|\.\d+)(e[+-]?\d+)?$/i;

/** A cell of CSV that a spreadsheet would run as a formula gets an apostrophe, which keeps it text. */
export function withoutFormula(cell: string): string {
  return formula.test(cell) && !negativeNumber.test(cell) ? `'${cell}` : cell;
}
