const SECRET_NAME = /(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD)$/i;
// A public key is no secret. A short value, a word, a number or a path could stand in an honest result.
const PUBLIC_NAME = /PUBLIC|PUBLISHABLE/i;
const SECRET_VALUE = /^(?=.*\d)(?=.*[a-z])[^\s/]\S{15,}$/i;
const SCRUBBED = '[secret]';
const REFRESH_MS = 1000;

let known = { at: Number.NEGATIVE_INFINITY, secrets: [] as string[] };

/** Vendors echo keys in errors, and tools print their environment. Neither may reach a model or the trail. */
export function scrubText(text: string): string {
  return secrets().reduce((rest, secret) => rest.replaceAll(secret, SCRUBBED), text);
}

export function scrubJson(json: string): string {
  if (!secrets().some((secret) => json.includes(JSON.stringify(secret).slice(1, -1)))) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (string) => JSON.stringify(scrubText(JSON.parse(string))));
}

function secrets(): string[] {
  if (performance.now() - known.at > REFRESH_MS) {
    const values = Object.entries(process.env)
      .filter(([name, value = '']) => SECRET_NAME.test(name) && !PUBLIC_NAME.test(name) && SECRET_VALUE.test(value))
      .map(([, value]) => value as string);
    known = { at: performance.now(), secrets: values.sort((a, b) => b.length - a.length) };
  }
  return known.secrets;
}
