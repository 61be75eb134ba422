import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { z } from 'zod';
import { name as identifier, label } from '../../core/definitions/schema.js';
import type { OidcSettings } from '../../core/definitions/trust.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { type Caller, DEFAULT_TENANT, type Identities } from '../../trail/identities.js';

const DISCOVERY_MS = 10_000;
const identity = z.object({ roles: z.array(identifier).min(1), tenant: identifier, name: label });
const keySets = new WeakMap<OidcSettings, Promise<JWTVerifyGetKey>>();

/** Whoever an issuer's signed token names, with the roles that the config gives them. */
export async function callerOfJwt(settings: OidcSettings, identities: Identities, token: string): Promise<Caller> {
  const { issuer, audience } = settings;
  let claims: JWTPayload;
  try {
    if (!keySets.has(settings)) keySets.set(settings, discover(issuer));
    claims = (
      await jwtVerify(token, await (keySets.get(settings) as Promise<JWTVerifyGetKey>), {
        issuer,
        audience,
        requiredClaims: ['sub', 'exp'],
        clockTolerance: 5,
      })
    ).payload;
  } catch (error) {
    if (
      error instanceof errors.JOSEError &&
      !(error instanceof errors.JWKSTimeout) &&
      error.code !== errors.JOSEError.code
    )
      throw new LedgerunError(
        'unauthenticated',
        error instanceof errors.JWTClaimValidationFailed && error.claim === 'aud'
          ? `The token is for another audience. Get one for ${[audience].flat().join(' or ')}.`
          : `The token is not valid: ${error.message}. Sign in again, as with \`ledgerun login\`.`,
      );
    keySets.delete(settings);
    throw new LedgerunError(
      'unavailable',
      `The keys of ${issuer} cannot be fetched: ${messageOf(error)}. Try again shortly.`,
    );
  }
  let found: z.infer<typeof identity>;
  try {
    const name =
      settings.name?.(claims) ?? (claims.email_verified === true && claims.email ? claims.email : claims.sub);
    found = identity.parse({
      roles: settings.roles(claims),
      tenant: settings.tenant ? settings.tenant(claims) : DEFAULT_TENANT,
      name,
    });
  } catch {
    throw new LedgerunError(
      'forbidden',
      "You are signed in, but the config's `oidc` gives you no role or no tenant. Ask an operator.",
    );
  }
  // A token that a program got for itself has its client as its subject.
  const kind =
    [claims.client_id, claims.azp, claims.cid].includes(claims.sub) ||
    claims.gty === 'client-credentials' ||
    claims.idtyp === 'app'
      ? 'service'
      : 'person';
  return { ...(await identities.person({ tenant: found.tenant, name: found.name, kind })), roles: found.roles };
}

export async function discover(issuer: string): Promise<JWTVerifyGetKey> {
  const response = await fetch(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
    signal: AbortSignal.timeout(DISCOVERY_MS),
  });
  const metadata = (await response.json()) as { issuer: string; jwks_uri: string };
  if (metadata.issuer !== issuer) throw new Error(`It calls itself ${metadata.issuer}`);
  return createRemoteJWKSet(new URL(metadata.jwks_uri));
}
