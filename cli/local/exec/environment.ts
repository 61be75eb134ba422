import { LedgerunError } from '../../../core/errors.js';

const SECRET_NAME =
  /(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|PAT|CREDENTIALS?|DSN)(_|$)|PASSWORD$/i;
const OURS = /^(LEDGERUN_|TEMPORAL_|PG(HOST|USER|PASS|SERVICE)|SSH_AUTH_SOCK$)/;
const URL_WITH_PASSWORD = /:\/\/[^/:@\s]*:[^/@\s]+@/;
const RANDOM = /^(?!\/)(?=.*\d)(?=.*[a-z]).{16,}$/is;
const MIN_SECRET_CHARS = 8;

/** The launcher's environment, without the credentials' variables, whatever looks secret, and any copy of those. */
export function withoutSecrets(env: NodeJS.ProcessEnv, secrets: string[], kept: string[]): NodeJS.ProcessEnv {
  const forbidden = kept.find((name) => secrets.includes(name) || /^LEDGERUN_(TOKEN|DATABASE_URL)$/.test(name));
  if (forbidden)
    throw new LedgerunError('invalid', `${forbidden} holds a secret of the gateway, so --env cannot pass it on.`);
  const entries = Object.entries(env) as [string, string][];
  const isSecret = ([name, value]: [string, string]): boolean =>
    !kept.includes(name) && (secrets.includes(name) || SECRET_NAME.test(name) || URL_WITH_PASSWORD.test(value));
  // A word such as "postgres", or a path, also comes up in PATH and the like, where it gives nothing away.
  const values = entries
    .filter(
      ([name, value]) =>
        isSecret([name, value]) && value.length >= MIN_SECRET_CHARS && (secrets.includes(name) || RANDOM.test(value)),
    )
    .map(([, value]) => value);
  const isDropped = ([name, value]: [string, string]): boolean =>
    isSecret([name, value]) ||
    (OURS.test(name) && !kept.includes(name)) ||
    values.some((secret) => value.includes(secret));
  return Object.fromEntries(entries.filter((entry) => !isDropped(entry)));
}

/** A proxy cannot reach a gateway on this machine, and must not see its token. */
export function pastProxies(env: NodeJS.ProcessEnv, url: string): Record<string, string> {
  const { hostname } = new URL(url);
  const hasProxy = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
  if (!hasProxy || !/^(127\.[\d.]+|localhost|\[::1\])$/.test(hostname)) return {};
  const own = env.no_proxy || env.NO_PROXY;
  const hosts = own === '*' ? own : [own, hostname.replace(/[[\]]/g, '')].filter(Boolean).join();
  return { no_proxy: hosts, NO_PROXY: hosts };
}
