import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import { name } from './schema.js';

export interface Webhook {
  /** Tells it from the others in the outbox and the journal. */
  name: string;
  url: string;
  /** `whsec_` and at least 24 random bytes in base64. */
  secret: string;
  /** Default: all. */
  tenants?: string[];
  /** Default: `'3d'`. */
  giveUpAfter?: Duration;
}

export interface TelemetrySettings {
  /** Where people reach the console, for links. */
  url?: string;
  webhooks?: Webhook[];
  /** An OTLP/HTTP endpoint, without `/v1/traces`. */
  otlp?: { url: string; headers?: Record<string, string> };
}

const url = z.url({ protocol: /^https?$/ });
const receiver = url.regex(
  /^[^/]*\/\/[^/?#@]*([/?#]|$)/,
  'must not hold a user or password. Have the receiver check the signature',
);
const secret = z
  .string()
  .regex(
    /^whsec_[A-Za-z0-9+/]{32,}={0,2}$/,
    'must be whsec_ and 24 or more random bytes in base64, as from: openssl rand -base64 32',
  );

export const telemetrySettings = {
  url: url.optional(),
  webhooks: z
    .array(
      z.strictObject({
        name,
        url: receiver,
        secret,
        tenants: z.array(name).optional(),
        giveUpAfter: duration.optional(),
      }),
    )
    .refine((all) => new Set(all.map((one) => one.name)).size === all.length, 'must each have a name of their own')
    .optional(),
  otlp: z.strictObject({ url, headers: z.record(z.string(), z.string()).optional() }).optional(),
};
