import { existsSync } from 'node:fs';

const SECRET_NAME = /(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD)$/i;
// A public key is no secret. A short value, a word or a number could stand in an honest result.
const PUBLIC_NAME = /PUBLIC|PUBLISHABLE/i;
const SECRET_VALUE = /^(?=.*\d)(?=.*[a-z])\S{16,}$/i;
const URL_LOGIN = /^[\w+]+:\/\/[^:@/]*(:([^@/]+)@)/;
const SCRUBBED = '[secret]';

let secrets: [secret: string, replacement: string][] = [];

/** Vendors echo keys in errors, and tools print their environment. Neither may reach a model or the trail. */
export function scrubText(text: string): string {
  return secrets.reduce((rest, [secret, replacement]) => rest.replaceAll(secret, replacement), text);
}

export function scrubJson(json: string): string {
  return secrets.reduce((rest, [secret, replacement]) => {
    const escaped = JSON.stringify(secret).slice(1, -1);
    return rest.replaceAll(escaped, (match, at: number) => (isInEscape(rest, at) ? match : replacement));
  }, json);
}

/** Reads the environment. A worker does so when it starts, after its config has had the chance to add to it. */
export function learnSecrets(): void {
  secrets = [];
  for (const [name, value = ''] of Object.entries(process.env)) {
    const [, login, password = ''] = URL_LOGIN.exec(value) ?? [];
    if (login) secrets.push([login, `:${SCRUBBED}@`]);
    if (SECRET_VALUE.test(password)) secrets.push([password, SCRUBBED]);
    if (SECRET_NAME.test(name) && !PUBLIC_NAME.test(name) && SECRET_VALUE.test(value) && !existsSync(value)) {
      secrets.push([value, SCRUBBED]);
    }
  }
  secrets.sort(([a], [b]) => b.length - a.length);
}

/** A match that begins after a lone backslash begins with the letter of an escape, and is other text. */
function isInEscape(json: string, at: number): boolean {
  let backslashes = 0;
  while (json[at - 1 - backslashes] === '\\') backslashes++;
  return backslashes % 2 === 1;
}
