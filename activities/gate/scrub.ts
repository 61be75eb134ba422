const SECRET_NAME = /(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD)$/i;
// A public key is no secret. A short value, a word, a number or a path could stand in an honest result.
const PUBLIC_NAME = /PUBLIC|PUBLISHABLE/i;
const SECRET_VALUE = /^(?=.*\d)(?=.*[a-z])[^\s/]\S{15,}$/i;
const SCRUBBED = '[secret]';

let secrets: string[] = [];

/** Vendors echo keys in errors, and tools print their environment. Neither may reach a model or the trail. */
export function scrubText(text: string): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, SCRUBBED), text);
}

export function scrubJson(json: string): string {
  if (!secrets.some((secret) => json.includes(JSON.stringify(secret).slice(1, -1)))) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (string) => JSON.stringify(scrubText(JSON.parse(string))));
}

/** Reads the environment. A worker does so when it starts, after its config has had the chance to add to it. */
export function learnSecrets(): void {
  secrets = Object.entries(process.env)
    .filter(([name, value = '']) => SECRET_NAME.test(name) && !PUBLIC_NAME.test(name) && SECRET_VALUE.test(value))
    .map(([, value]) => value as string)
    .sort((a, b) => b.length - a.length);
}
