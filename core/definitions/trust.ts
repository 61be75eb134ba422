import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import type { RetentionSettings } from '../state/retention.js';
import { callback } from './schema.js';

// biome-ignore lint/suspicious/noExplicitAny: each issuer has its own claims
type Claims = Record<string, any>;

export interface OidcSettings {
  issuer: string;
  /** The `aud` of the tokens that are meant for ledgerun. */
  audience: string | string[];
  /** For `ledgerun login`: a public client with the device flow. It must be among `audience`. */
  clientId?: string;
  /** Default: `'openid email'`. */
  scope?: string;
  /** Someone with no role is refused. */
  roles(claims: Claims): string[] | undefined;
  /** Default: the tenant `default`. */
  tenant?(claims: Claims): string;
  /** One name is one person. Default: `email` if it is verified, and else `sub`. */
  name?(claims: Claims): string;
}

export interface TrustSettings {
  /** How long content stays after its run has ended. Default: transcripts `'90d'`, evidence `'forever'`. */
  retention?: RetentionSettings;
  /** Folders and URLs that get a copy of the latest checkpoint. Default: every `'1m'`. */
  checkpoints?: { to: string[]; every?: Duration };
  oidc?: OidcSettings;
  /** The origins of Temporal's UI, whose pages may use the codec endpoint. */
  codecOrigins?: string[];
}

const period = z.union([z.literal('forever'), duration], "must be a duration such as '90d', or 'forever'").optional();
const issuer = z
  .url()
  .regex(/^(https:|http:\/\/(localhost|127\.0\.0\.1)[:/])/, 'must be https, except on this machine');

export const trustSettings = {
  retention: z.strictObject({ transcript: period, evidence: period }).optional(),
  checkpoints: z.strictObject({ to: z.array(z.string().min(1)).min(1), every: duration.optional() }).optional(),
  oidc: z
    .strictObject({
      issuer,
      audience: z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]),
      clientId: z.string().optional(),
      scope: z.string().optional(),
      roles: callback,
      tenant: callback.optional(),
      name: callback.optional(),
    })
    .refine(
      ({ clientId, audience }) => !clientId || [audience].flat().includes(clientId),
      '`clientId` must be among `audience`',
    )
    .optional(),
  codecOrigins: z.array(z.url().regex(/^https?:\/\/[^/]+$/, 'must be an origin, with no path')).optional(),
};
