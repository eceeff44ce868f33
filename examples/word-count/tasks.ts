/** The map: runs once for each line, on any PC. */
export function words(line: string): string[] {
  return line.toLowerCase().match(/\p{L}{4,}/gu) ?? [];
}

/** The reduce: streams the map's results from the coordinator, so they never pass through the submitter. */
export async function commonest(howMany: number, lines: AsyncIterable<string[]>): Promise<[string, number][]> {
  const counts = new Map<string, number>();
  for await (const line of lines) for (const word of line) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]).slice(0, howMany);
}
