// Cells' addresses, such as B7. Columns count from 0 here, and rows from 1.

export function columnLetters(column: number): string {
  const last = String.fromCharCode(65 + (column % 26));
  return column < 26 ? last : columnLetters(Math.floor(column / 26) - 1) + last;
}

/** Of the letters that an address starts with. -1 if there are none. */
export function columnOf(address: string): number {
  let number = 0;
  for (let at = 0, code; (code = address.charCodeAt(at) | 32) >= 97 && code <= 122; at++)
    number = number * 26 + code - 96;
  return number - 1;
}
