/** As `Map.groupBy`, which Node 20 lacks. An item without a key is left out. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string | null | undefined): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (typeof key === 'string' && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
