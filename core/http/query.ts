/** A query string or form. A list repeats its name, and an object nests in brackets. */
export function toQuery(values: object): string {
  const pairs = (name: string, value: unknown): [string, string][] => {
    if (value === undefined || value === null) return [];
    if (value instanceof Date) return [[name, value.toISOString()]];
    if (typeof value !== 'object') return [[name, String(value)]];
    const isFlatList = Array.isArray(value) && value.every((item) => typeof item !== 'object');
    return Object.entries(value).flatMap(([key, item]) => pairs(isFlatList ? name : `${name}[${key}]`, item));
  };
  return String(new URLSearchParams(Object.entries(values).flatMap(([name, value]) => pairs(name, value))));
}

/** A name that comes twice gives a list, so that a rule cannot check one value while the vendor takes the other. */
export function fromQuery(text: string): Record<string, string | string[]> {
  const groups = [...Map.groupBy(new URLSearchParams(text), ([name]) => name)];
  return Object.fromEntries(
    groups.map(([name, pairs]) => {
      const values = pairs.map(([, value]) => value);
      return [name, values.length > 1 ? values : (values[0] as string)];
    }),
  );
}
