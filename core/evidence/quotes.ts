const QUOTED = /"([^"]+)"|“([^”]+)”|„([^“”]+)[“”]|«([^»]+)»/g;

export function quotesIn(statement: string): string[] {
  // Prose often draws its own full stop or comma into a quotation.
  return [...statement.matchAll(QUOTED)]
    .map((match) => match.slice(1).join('').replace(/[.,]$/, '').trim())
    .filter(Boolean);
}

/** Word for word. Only line breaks, spacing and the shapes of apostrophes and quotes may differ. */
export function standsIn(excerpt: string, text: string): boolean {
  const plain = (words: string): string =>
    words.normalize('NFC').replace(/\s+/g, ' ').replace(/[‘’]/g, "'").replace(/[“”]/g, '"').trim();
  return plain(excerpt) !== '' && plain(text).includes(plain(excerpt));
}
