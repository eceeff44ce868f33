/** Sorts the items of each group among the places that they have, so that no group gains on another. */
export function sortWithinGroups<Item>(
  items: readonly Item[],
  groupOf: (item: Item) => unknown,
  compare: (a: Item, b: Item) => number,
): Item[] {
  const groups = new Map(
    Map.groupBy(items, groupOf)
      .entries()
      .map(([group, own]) => [group, own.sort(compare).values()]),
  );
  return items.map((item) => groups.get(groupOf(item))!.next().value!);
}
