import type { Schema } from './definitions/schema.js';

/** A value of a field that its schema marks as sensitive, with that field's name. */
export type Marked = [field: string, value: string];

export const MASKED = '[masked]';

// Only what has no spaces, so that no sentence can be hidden from an approver by dressing it as a secret.
const SECRET_LIKE = new RegExp(
  [
    String.raw`\b(?:[sr]k|whsec)[-_](?=[\w-]{0,200}[0-9A-Z])[\w-]{16,}`,
    String.raw`\b(?:gh[pousr]|github_pat|npm|hf|shpat|dop_v1)_\w{20,}`,
    String.raw`\b(?:xox[abeprs]|xapp|glpat)-[\w-]{16,}`,
    String.raw`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}|\bSG\.[\w-]{20,}\.[\w-]{20,}`,
    String.raw`\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]+`,
    String.raw`\btok_\w{26}\.[\w-]{43}|\bledgerun\.run_[\w.-]{90,}`,
    String.raw`(?<=\b(?:Bearer|Basic) )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*`,
    String.raw`(?<=://[^\s/:@]{0,100}:)[^\s/@"\\]{3,200}(?=@)`,
    String.raw`(?<=(?:[Pp]assword|PASSWORD|[Ss]ecret|SECRET|[Aa]pi_?[Kk]ey|API_KEY|ACCESS_KEY|access_key|_TOKEN|_token)\\?["']? ?[=:] ?\\?["']?)(?=[^\s"'\\]{0,200}\d)[\w+/=!@#$%^*.~-]{8,}`,
  ].join('|'),
  'g',
);
const PRIVATE_KEY =
  /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]{20,})+(?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]+(?=(?:\s|\\+[nr])+-----END))?/g;
const SECRET_FIELD = /^(password|passwd|secret|client_?secret|api_?key|access_?token|refresh_?token|private_?key)$/i;
/** A test that is far cheaper than the patterns, and that most text fails. */
const MAY_BE_SECRET =
  /[sr]k[-_]|whsec|gh[pousr]_|pat[-_]|npm_|hf_|dop_v1|xox|xapp|A[KS]IA|AIza|SG\.|eyJ|tok_|ledgerun\.run|Bearer|Basic|@|passw|secret|key|token/i;
const MIN_CHARS = 3;

/** Marks a field of a zod schema, so that views and exports mask its values. Tools and models still get them. */
export function sensitive<T extends { meta(data: { sensitive: boolean }): unknown; meta(): object | undefined }>(
  schema: T,
): T {
  return schema.meta({ ...schema.meta(), sensitive: true }) as T;
}

type Node = Record<string, unknown>;

const marking = new WeakMap<Schema, Node | null>();

/** The schema as JSON, if it marks any field. */
function markingOf(schema: Schema): Node | null {
  if (!marking.has(schema)) {
    const json = schema['~standard'].jsonSchema.input({
      target: 'draft-07',
      libraryOptions: { unrepresentable: 'any' },
    });
    marking.set(schema, JSON.stringify(json).includes('"sensitive":true') ? json : null);
  }
  return marking.get(schema) ?? null;
}

export function marksAny(schema: Schema | undefined): boolean {
  return schema !== undefined && markingOf(schema) !== null;
}

/** The value need not fit the schema: what a model got wrong is no less sensitive. */
export function markedIn(schema: Schema | undefined, json: string): Marked[] {
  const root = schema && markingOf(schema);
  if (!root) return [];
  const found: Marked[] = [];
  const alternatives = (node: unknown, depth = 0): Node[] => {
    if (typeof node !== 'object' || node === null || depth > 20) return [];
    const { $ref, anyOf = [], oneOf = [], allOf = [] } = node as Node;
    const target =
      typeof $ref === 'string'
        ? $ref
            .split('/')
            .slice(1)
            .reduce<unknown>((at, key) => (at as Node | undefined)?.[key], root)
        : undefined;
    return [node as Node, ...[target, anyOf, oneOf, allOf].flat().flatMap((other) => alternatives(other, depth + 1))];
  };
  const visit = (value: unknown, field: string, given: unknown[], isMarked: boolean): void => {
    const nodes = given.flatMap((node) => alternatives(node));
    const marked = isMarked || nodes.some((node) => node.sensitive === true);
    if (typeof value !== 'object') return void (marked && value !== '' && found.push([field, String(value)]));
    for (const [key, part] of marked || nodes.length > 0 ? Object.entries(value ?? {}) : []) {
      const below = nodes.flatMap(({ properties, additionalProperties, items }) =>
        Array.isArray(value) ? [items].flat() : [(properties as Node | undefined)?.[key] ?? additionalProperties],
      );
      visit(part, Array.isArray(value) ? field : key, below, marked);
    }
  };
  try {
    visit(JSON.parse(json), '', [root], false);
  } catch {
    // What is not JSON has no fields.
  }
  return found;
}

/** Masks JSON. A marked value is masked wherever it comes up, since models repeat what they were given. */
export function masker(marked: Marked[]): (json: string) => string {
  const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const values = [
    ...new Set(
      marked.flatMap(([, value]) =>
        value.length < MIN_CHARS || /^(true|false)$/.test(value) ? [] : [value, JSON.stringify(value).slice(1, -1)],
      ),
    ),
  ];
  // A short value is masked only as a word of its own. The shortest, only under its field's name.
  const patterns = [
    ...values
      .sort((a, b) => b.length - a.length)
      .map((value) =>
        value.length < 8
          ? `(?<![A-Za-z0-9])${literal(value)}(?![A-Za-z0-9])`
          : literal(value.slice(0, 1000)) + (value.length > 1000 ? `[^]{0,${value.length - 1000}}` : ''),
      ),
    ...new Set(
      marked
        .filter(([, value]) => !values.includes(value))
        .map(([field, value]) => `(?<=${literal(field)}"?: ?"?)${literal(value)}(?![A-Za-z0-9])`),
    ),
  ];
  const known = patterns.length > 0 ? new RegExp(patterns.join('|'), 'g') : undefined;
  const exact = new Set([...marked.map((one) => one.join('\n')), ...values]);
  const maskText = (text: string): string =>
    (known ? text.replace(known, MASKED) : text).replace(PRIVATE_KEY, ` ${MASKED}`).replace(SECRET_LIKE, MASKED);

  return (json) => {
    if (!known && !MAY_BE_SECRET.test(json)) return json;
    let hasChanged = false;
    const masked = JSON.parse(json, (key, value: unknown) => {
      if (typeof value === 'object') return value;
      const isWhole =
        exact.has(`${key}\n${value}`) ||
        exact.has(String(value)) ||
        (SECRET_FIELD.test(key) && typeof value === 'string' && /^\S+$/.test(value));
      const shown = isWhole ? MASKED : typeof value === 'string' ? maskText(value) : value;
      hasChanged ||= shown !== value;
      return shown;
    });
    return hasChanged ? JSON.stringify(masked) : json;
  };
}
