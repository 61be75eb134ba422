import { existsSync } from 'node:fs';
import { LRUCache } from 'lru-cache';

type Replacement = [secret: string, replacement: string];

const SECRET_NAME = /(^|_)(KEY|APIKEY|TOKEN|SECRET)$|PASSWORD$/i;
// A public key is no secret. A short value, a word or a number could stand in an honest result.
const PUBLIC_NAME = /PUBLIC|PUBLISHABLE/i;
const SECRET_VALUE = /^(?=.*\d)(?=.*[a-z])\S{16,}$/i;
const URL_LOGIN = /^[\w+]+:\/\/[^:@/]*(:([^@/]+)@)/;
const SCRUBBED = '[secret]';
const MIN_CHARS = 6;
/** What the JSON writers of Go, .NET and Java's Gson turn into `\uXXXX`. */
const ESCAPED = [/[&<>]/g, /[+&<>']/g, /[=&<>']/g, /[+=&<>']/g];

let fromEnvironment: Replacement[] = [];
/** The secrets of credentials, also for a while after they were rotated. Each use renews one. */
const held = new LRUCache<string, Replacement[]>({ max: 256 });
/** Those of runs with calls out stay, however many others come meanwhile. */
const inUse = new Map<string, { calls: number; kept: Set<Replacement[]> }>();
let secrets: Replacement[] = [];
let escaped: Replacement[] = [];

/** Vendors echo keys in errors, and tools print their environment. Neither may reach a model or the trail. */
export function scrubText(text: string): string {
  return secrets.reduce((rest, [secret, replacement]) => rest.replaceAll(secret, replacement), text);
}

export function scrubJson(json: string): string {
  return escaped.reduce(
    (rest, [secret, replacement]) =>
      rest.replaceAll(secret, (match, at: number) => (isInEscape(rest, at) ? match : replacement)),
    json,
  );
}

/** Scrubs bytes that come in pieces. It holds back only an end that could be the start of a secret. */
export function scrubber(): (piece: Buffer, isLast?: boolean) => Buffer {
  let rest = '';
  return (piece, isLast = false) => {
    const text = scrubText(rest + piece.toString('latin1'));
    const safe = isLast
      ? text.length
      : secrets.reduce((end, [secret]) => Math.min(end, unfinished(text, secret)), text.length);
    rest = text.slice(safe);
    return Buffer.from(text.slice(0, safe), 'latin1');
  };
}

export function learnSecret(secret: string, runId = ''): void {
  const known = held.get(secret);
  const replacements = known ?? (secret.length < MIN_CHARS ? [] : replacementsOf(secret));
  inUse.get(runId)?.kept.add(replacements);
  if (known) return;
  held.set(secret, replacements);
  collect();
}

/** Keeps the secrets that are read for a run, until the function that this returns is called. */
export function keepSecretsOf(runId: string): () => void {
  const use = inUse.get(runId) ?? { calls: 0, kept: new Set() };
  inUse.set(runId, use);
  use.calls++;
  return () => void (--use.calls === 0 && inUse.delete(runId));
}

function replacementsOf(secret: string): Replacement[] {
  // The password of `user:password`, and the lines of a private key, are secret alone.
  const parts = secret.includes('\n')
    ? (secret.match(/^[\w+/=]{40,}/gm) ?? [])
    : (secret.match(/(?<=^[^:]*:).{6,}|^.{16,}(?=:$)/g) ?? []);
  const forms = [secret, ...parts].flatMap((text) => [
    text,
    encodeURIComponent(text.toWellFormed()),
    JSON.stringify(text).slice(1, -1),
    text.replaceAll('/', '\\/'),
    ...ESCAPED.flatMap((characters) =>
      [false, true].map((upper) => text.replace(characters, (one) => unicodeEscape(one, upper))),
    ),
    Buffer.from(text).toString('base64').replace(/=+$/, ''),
  ]);
  // A stream is scrubbed as bytes.
  forms.push(...forms.map((form) => Buffer.from(form).toString('latin1')));
  // Digits can stand in JSON without quotes.
  return [...new Set(forms)].map((form): Replacement => [form, /^\d+$/.test(form) ? '0' : SCRUBBED]);
}

/** Reads the environment. A worker does so when it starts, after its config has had the chance to add to it. */
export function learnEnvironment(): void {
  fromEnvironment = [];
  for (const [name, value = ''] of Object.entries(process.env)) {
    const [, login, password = ''] = URL_LOGIN.exec(value) ?? [];
    if (login) fromEnvironment.push([login, `:${SCRUBBED}@`]);
    if (SECRET_VALUE.test(password)) fromEnvironment.push([password, SCRUBBED]);
    if (SECRET_NAME.test(name) && !PUBLIC_NAME.test(name) && SECRET_VALUE.test(value) && !existsSync(value)) {
      fromEnvironment.push([value, SCRUBBED]);
    }
  }
  collect();
}

function unicodeEscape(character: string, upper: boolean): string {
  const hex = character.charCodeAt(0).toString(16).padStart(4, '0');
  return `\\u${upper ? hex.toUpperCase() : hex}`;
}

function collect(): void {
  const all = new Set([...held.values(), ...[...inUse.values()].flatMap(({ kept }) => [...kept])]);
  secrets = [...fromEnvironment, ...[...all].flat()].sort(([a], [b]) => b.length - a.length);
  escaped = secrets.map(([secret, replacement]) => [JSON.stringify(secret).slice(1, -1), replacement]);
}

/** Where the text ends in a part of the secret, or else its length. */
function unfinished(text: string, secret: string): number {
  const from = text.length - secret.length + 1;
  for (let at = text.indexOf(secret[0] as string, from); at >= 0; at = text.indexOf(secret[0] as string, at + 1)) {
    if (secret.startsWith(text.slice(at))) return at;
  }
  return text.length;
}

/** A match that begins after a lone backslash begins with the letter of an escape, and is other text. */
function isInEscape(json: string, at: number): boolean {
  let backslashes = 0;
  while (json[at - 1 - backslashes] === '\\') backslashes++;
  return backslashes % 2 === 1;
}
