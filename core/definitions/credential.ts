import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import { type Route, routeShape } from './route.js';
import { callback, check, label, name } from './schema.js';
import type { RunInfo } from './tool.js';

/** Where a secret comes from. It is read when a call leaves, so it can rotate at any time. */
export type SecretSource =
  | { env: string }
  | { file: string }
  /** What the command prints is used for one run, for `ttl` (default: `'5m'`). `exec` hides the paths in `hide`. */
  | { command: string | string[]; ttl?: Duration; hide?: string[] }
  | ((run: RunInfo) => string | Promise<string>);

export type Provider = 'openai' | 'anthropic';

export interface Credential {
  name: string;
  /** The account that the vendor sees. For SSH, the user. */
  externalPrincipal: string;
  secret: SecretSource;
  /** The agents that may use it. Default: each that was given it, or a tool with it. */
  agents?: string[];

  /** For HTTP: the only place that the secret is sent to. */
  origin?: string;
  /** Default: `'bearer'`, or `x-api-key` for Anthropic. For `'basic'`, the secret is `user:password`. */
  auth?: 'bearer' | 'basic' | { header: string; prefix?: string };
  /** Whether requests name their run, call and work in headers. Default: `true`. */
  attribution?: boolean;
  /** Default: `Idempotency-Key`, without the quotes that the IETF's draft asks for. */
  idempotency?: { header?: string; quoted?: boolean } | false;
  /** The header with the vendor's id for a request, if it is none of the common ones. */
  requestIdHeader?: string;
  /** What the requests of a launched process may do. The first that matches applies. */
  routes?: Route[];
  /** The model API that the origin speaks, so that its calls count against budgets. */
  provider?: Provider;
  /** The variables from which the vendor's SDK takes its base URL and key in a launched process. */
  env?: { url?: string; token?: string };

  /** For SSH. */
  host?: string;
  port?: number;
  /** The host's public key, such as `ssh-ed25519 AAAA…`. Give two while it changes. */
  hostKey?: string | string[];
}

export const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable');
const header = z.string().regex(/^[\w-]+$/, 'must be the name of a header');
export const HOST_KEY = /\b(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+) +([\w+/]+=*)/;
const hostKey = z
  .string()
  .regex(HOST_KEY, 'must be a public key such as "ssh-ed25519 AAAA…", as ssh-keyscan prints it');

const origin = z
  .string()
  .refine(
    (text) => /^https?:\/\/[^/@?#]+\/?$/i.test(text) && URL.canParse(text),
    'must be a scheme and host without a path, such as https://api.vendor.example',
  );

const secret = z.union(
  [
    z.strictObject({ env: variable }),
    z.strictObject({ file: z.string().min(1) }),
    z.strictObject({
      command: z.union([z.string().min(1), z.array(z.string()).min(1)]),
      ttl: duration.optional(),
      hide: z.array(z.string()).optional(),
    }),
    callback,
  ],
  'must be { env }, { file }, { command } or a function. Never write the secret itself into the config',
);

export const credentialShape = z
  .strictObject({
    name,
    externalPrincipal: label,
    secret,
    agents: z.array(name).optional(),
    origin: origin.optional(),
    auth: z.union([z.enum(['bearer', 'basic']), z.strictObject({ header, prefix: z.string().optional() })]).optional(),
    attribution: z.boolean().optional(),
    idempotency: z
      .union([z.literal(false), z.strictObject({ header: header.optional(), quoted: z.boolean().optional() })])
      .optional(),
    requestIdHeader: header.optional(),
    routes: z.array(routeShape).optional(),
    provider: z.enum(['openai', 'anthropic']).optional(),
    env: z.strictObject({ url: variable.optional(), token: variable.optional() }).optional(),
    host: label.optional(),
    port: z.int().min(1).max(65535).optional(),
    hostKey: z.union([hostKey, z.array(hostKey).min(1)]).optional(),
  })
  .refine(({ origin, host }) => !(origin && host), 'It has an `origin` for HTTP or a `host` for SSH, and not both')
  .refine(({ host, hostKey }) => !host || hostKey, 'An SSH host needs its `hostKey`. Check what ssh-keyscan prints');

export function defineCredential(credential: Credential): Credential {
  check(credentialShape, credential, `Credential "${credential?.name}"`);
  return credential;
}

export function originOf({ origin }: Credential): string | undefined {
  return origin && new URL(origin).origin;
}

const PROVIDERS: Record<string, Provider> = {
  'https://api.openai.com': 'openai',
  'https://api.anthropic.com': 'anthropic',
};

export function modelApiOf(credential: Credential): Provider | undefined {
  return credential.provider ?? PROVIDERS[originOf(credential) ?? ''];
}

/** Where a credential's calls go. An approval for one place is none for another. */
export function placeOf(credential: Credential): string | undefined {
  return credential.host ? `${credential.host}:${credential.port ?? 22}` : originOf(credential);
}
