import { isTooDeep } from '../json.js';
import { limits } from '../limits.js';
import { cutFinder, type Span } from './cuts.js';
import type { Marked } from './marks.js';

export const MASKED = '[masked]';

// Only what has no spaces, so that no sentence can be hidden from an approver by dressing it as a secret.
// `x{16}x*` stands for `x{16,}`, with which V8 overflows its stack on a word of some megabytes.
const SECRET_LIKE = new RegExp(
  [
    String.raw`\b(?:[sr]k|whsec)[-_](?=[\w-]{0,200}[0-9A-Z])[\w-]{16}[\w-]*`,
    String.raw`\b(?:gh[pousr]|github_pat|npm|hf|shpat|dop_v1)_\w{20}\w*`,
    String.raw`\b(?:xox[abeprs]|xapp|glpat)-[\w-]{16}[\w-]*`,
    String.raw`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}|\bSG\.[\w-]{20}[\w-]*\.[\w-]{20}[\w-]*`,
    String.raw`\beyJ[\w-]{8,2000}\.eyJ[\w-]{8}[\w-]*\.[\w-]+`,
    String.raw`\btok_\w{26}\.[\w-]{43}|\bledgerun\.run_[\w.-]{90}[\w.-]*`,
    String.raw`(?<=\b(?:Bearer|Basic) )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16}[\w.~+/-]*=*`,
    String.raw`(?<=://[^\s/:@]{0,100}:)[^\s/@"\\]{3,200}(?=@)`,
    String.raw`(?<=(?:[Pp]assword|PASSWORD|[Ss]ecret|SECRET|[Aa]pi_?[Kk]ey|API_KEY|ACCESS_KEY|access_key|_TOKEN|_token)\\?["']? ?[=:] ?\\?["']?)(?=[^\s"'\\]{0,200}\d)[\w+/=!@#$%^*.~-]{8}[\w+/=!@#$%^*.~-]*`,
  ].join('|'),
  'g',
);
const LINE_BREAK = String.raw`(?:\s|\\+[nr]){1,1000}`;
const BASE64 = '[A-Za-z0-9+/=]';
const PRIVATE_KEY = new RegExp(
  `(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:${LINE_BREAK}${BASE64}{20}${BASE64}*){1,1000}` +
    `(?:${LINE_BREAK}${BASE64}+(?=${LINE_BREAK}-----END))?`,
  'g',
);
const SECRET_FIELD = /^(password|passwd|secret|client_?secret|api_?key|access_?token|refresh_?token|private_?key)$/i;
/** A test that is far cheaper than the patterns, and that most text fails. */
const MAY_BE_SECRET =
  /[sr]k[-_]|whsec|gh[pousr]_|pat[-_]|npm_|hf_|dop_v1|xox|xapp|A[KS]IA|AIza|SG\.|eyJ|tok_|ledgerun\.run|Bearer|Basic|@|passw|secret|key|token/i;
const MIN_CHARS = 3;
const MAX_LINES = 1000;
/** How much of a long value is compared. */
const MATCHED_CHARS = 1000;
const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);

/** How a value comes up: line by line in a diff, on one line in a plan, and in a URL, a form or JSON that a vendor's error quotes. */
function formsOf(value: string): string[] {
  if (value.length < MIN_CHARS || /^(true|false)$/.test(value)) return [];
  if (/^[\w.-]+$/.test(value)) return [value];
  const json = escaped(value);
  const ascii = json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const inUrl = [encodeURIComponent(value.toWellFormed()), String(new URLSearchParams({ '': value })).slice(1)];
  const lines = value
    .split('\n', MAX_LINES)
    .map((line) => line.trim())
    .filter((line) => line.length >= MIN_CHARS && /[\p{L}\p{N}]/u.test(line));
  const onOneLine = [value, json].map((form) => form.replace(/\s+/g, ' ')).filter((form) => form.length >= MIN_CHARS);
  return [value, json, escaped(json), ascii, escaped(ascii), ...inUrl, ...onOneLine, ...lines];
}

function maskSpans(text: string, spans: Span[]): string {
  let [shown, at] = ['', 0];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= at) shown += text.slice(at, start) + MASKED;
    at = Math.max(at, end);
  }
  return shown + text.slice(at);
}

/** Masks JSON. A marked value is masked wherever it comes up, since models repeat what they were given. */
export function masker(marked: Marked[]): (json: string) => string {
  const values = [...new Set(marked.flatMap(([, value]) => formsOf(value)))];
  // A short value is masked only as a word of its own. The shortest, only under its field's name.
  const patterns = [
    ...values
      .sort((a, b) => b.length - a.length)
      .map((value) =>
        value.length < 8
          ? `(?<![A-Za-z0-9])${RegExp.escape(value)}(?![A-Za-z0-9])`
          : RegExp.escape(value.slice(0, MATCHED_CHARS)) +
            (value.length > MATCHED_CHARS ? `[^]{0,${value.length - MATCHED_CHARS}}` : ''),
      ),
    ...new Set(
      marked
        .filter(([, value]) => !values.includes(value))
        .map(([field, value]) => `(?<=${RegExp.escape(field)}"?: ?"?)${RegExp.escape(value)}(?![A-Za-z0-9])`),
    ),
  ];
  const known = patterns.length > 0 ? new RegExp(patterns.join('|'), 'g') : undefined;
  const exact = new Set([...marked.map((one) => one.join('\n')), ...values]);
  const cutsIn = cutFinder(values, MIN_CHARS, MATCHED_CHARS);
  const maskKnown = (text: string, pattern: RegExp): string => {
    const cuts = cutsIn(text);
    if (cuts.length === 0) return text.replace(pattern, MASKED);
    const whole = [...text.matchAll(pattern)].map(({ index, 0: found }): Span => [index, index + found.length]);
    return maskSpans(text, [...whole, ...cuts]);
  };
  const maskText = (text: string): string =>
    (known ? maskKnown(text, known) : text).replace(PRIVATE_KEY, ` ${MASKED}`).replace(SECRET_LIKE, MASKED);

  const mask = (json: string): string => {
    if (!known && !MAY_BE_SECRET.test(json)) return json;
    if (isBottomless(json)) return JSON.stringify(MASKED);
    let hasChanged = false;
    const masked = JSON.parse(json, (key, value: unknown) => {
      const shown = typeof value === 'object' ? maskedParts(value) : maskedValue(key, value);
      hasChanged ||= shown !== value;
      return shown;
    });
    return hasChanged ? JSON.stringify(masked) : json;
  };
  const maskedValue = (key: string, value: unknown): unknown => {
    if (exact.has(`${key}\n${value}`) || exact.has(String(value))) return MASKED;
    if (typeof value !== 'string') return value;
    if (SECRET_FIELD.test(key) && /^\S+$/.test(value)) return MASKED;
    try {
      // A model's tool call holds its arguments as JSON in a string.
      return /^\s*[[{]/.test(value) ? mask(value) : maskText(value);
    } catch {
      return maskText(value);
    }
  };
  const maskedParts = (value: object | null): unknown => {
    // The list of marked values is content too.
    if (Array.isArray(value))
      return value.length === 2 &&
        typeof value[0] === 'string' &&
        typeof value[1] === 'string' &&
        exact.has(value.join('\n'))
        ? [value[0], MASKED]
        : value;
    const isTelling = (key: string): boolean => key.length >= 8 && maskText(key) !== key;
    if (!Object.keys(value ?? {}).some(isTelling)) return value;
    return Object.fromEntries(
      Object.entries(value ?? {}).map(([key, part], index) => [
        isTelling(key) ? `${maskText(key)} ${index}` : key,
        part,
      ]),
    );
  };
  return mask;
}

export const maskSecrets = masker([]);

/** Those of the marked values that mask something in these JSON texts. */
export function marksIn(texts: string[], marked: Marked[]): Marked[] {
  if (marked.length === 0) return [];
  const hides = (mask: (json: string) => string) => (text: string) => mask(text) !== maskSecrets(text);
  const telling = texts.filter(hides(masker(marked)));
  return marked.filter((one) => telling.some(hides(masker([one]))));
}

/** For content whose marked values are no longer known, since they were erased with another run of its tree. */
export function maskAll(json: string): string {
  if (isBottomless(json)) return JSON.stringify(MASKED);
  return JSON.stringify(JSON.parse(json, (_, value: unknown) => (typeof value === 'object' ? value : MASKED)));
}

/** A reviver recurses, and would overflow the stack on JSON that nests thousands of levels deep. */
function isBottomless(json: string): boolean {
  return json.length > 2 * limits.maskDepth && isTooDeep(JSON.parse(json), limits.maskDepth);
}

/** Of text that is still being written, the part that is safe to mask alone. The rest may yet become a secret. */
export function settledPart(text: string): string {
  const words = text.replace(/[\ud800-\udbff]$|(?<![!-~])[!-~]+$|-----BEGIN[\s\S]*$/, '');
  const cue =
    /[!-~]*(?:bearer|basic|password|secret|key|token)\\?["']?(?: ?[=:])? $/i.exec(words.slice(-60))?.[0] ?? '';
  return words.slice(0, words.length - cue.length);
}

/** Whether `part` is in `value`, where a mask stands for whatever it hides. A list must be there whole. */
export function couldHold(value: unknown, part: unknown): boolean {
  if (part === MASKED) return value !== undefined;
  if (typeof part === 'string' && typeof value === 'string' && part.includes(MASKED)) return fillsMasks(value, part);
  if (typeof part !== 'object' || part === null || typeof value !== 'object' || value === null) return value === part;
  if (Array.isArray(part) && (!Array.isArray(value) || value.length !== part.length)) return false;
  return Object.entries(part).every(([key, inner]) => couldHold((value as Record<string, unknown>)[key], inner));
}

function fillsMasks(text: string, masked: string): boolean {
  const [first = '', ...rest] = masked.split(MASKED);
  const last = rest.pop() as string;
  let at = first.length;
  for (const piece of rest) {
    if (!text.includes(piece, at)) return false;
    at = text.indexOf(piece, at) + piece.length;
  }
  return text.startsWith(first) && text.slice(at).endsWith(last);
}
