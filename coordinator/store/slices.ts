/** SQLite's limit. */
export const valuesPerStatement = 32_766;

/** Cuts a list into parts that fit one statement. */
export function* slices<T>(items: readonly T[], size = 1000): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

export async function selectInSlices<Key, Row>(
  keys: readonly Key[],
  select: (keys: Key[]) => Promise<Row[]>,
): Promise<Row[]> {
  const rows: Row[][] = [];
  for (const slice of slices(keys)) rows.push(await select(slice));
  return rows.flat();
}
