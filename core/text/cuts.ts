/** A cut through a pair of surrogates leaves a replacement character. */
const CUT = /\ufffd?(?:…|\n\[cut: )/g;

export type Span = [start: number, end: number];

/** Finds the starts of values, of `minChars` to `maxChars`, in text that was cut before it was stored. */
export function cutFinder(values: string[], minChars: number, maxChars: number): (text: string) => Span[] {
  const starts = new Set(values.map((value) => value.slice(0, minChars)));
  const sorted = values.toSorted();
  return (text) => {
    const cuts = new Set(Array.from(text.matchAll(CUT), ({ index }) => index));
    const spans: Span[] = [];
    let at = 0;
    for (const cut of cuts)
      for (at = Math.max(at, cut - maxChars); at < cut; at++) {
        if (!starts.has(text.slice(at, at + minChars))) continue;
        // The value may itself hold what looks like a cut, so it goes by the last.
        let end = at + longestStart(sorted, text.slice(at, at + maxChars));
        while (end >= at + minChars && !cuts.has(end)) end--;
        if (end >= at + minChars) spans.push([at, end]);
      }
    return spans;
  };
}

/** How far `text` begins as one of the values does. The best is a neighbour of its place among them. */
function longestStart(sorted: string[], text: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as string) < text) low = middle + 1;
    else high = middle;
  }
  const shared = (value = ''): number => {
    let length = 0;
    while (length < value.length && value[length] === text[length]) length++;
    return length;
  };
  return Math.max(shared(sorted[low - 1]), shared(sorted[low]));
}
