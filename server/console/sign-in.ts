import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { OidcSettings } from '../../core/definitions/trust.js';
import { LedgerunError, messageOf } from '../../core/errors.js';

const text = z.string().max(8000);
export const signInRequest = z.union([
  z.strictObject({ code: text }),
  z.strictObject({ redirect: z.url() }),
  z.strictObject({ callback: z.url(), verifier: text, state: text }),
]);

const CODE_MS = 3_600_000;

/** Codes that each give one token, once. They live in this process alone. */
export class SignInCodes {
  private readonly codes = new Map<string, { until: number; token(): Promise<string> }>();

  issue(token: () => Promise<string>): string {
    const code = randomBytes(24).toString('base64url');
    this.codes.set(code, { until: Date.now() + CODE_MS, token });
    return code;
  }

  redeem(code: string): Promise<string> {
    const found = this.codes.get(code);
    this.codes.delete(code);
    if (found && found.until > Date.now()) return found.token();
    throw new LedgerunError(
      'unauthenticated',
      'This link has been used, or is over an hour old. Restart `ledgerun dev` for a new one, or paste a token.',
    );
  }
}

/** The two halves of the code flow with PKCE. The page keeps what lies between, so that any server can do either. */
export async function signInWithOidc(
  oidc: OidcSettings | undefined,
  request: Exclude<z.infer<typeof signInRequest>, { code: string }>,
): Promise<object> {
  if (!oidc?.clientId)
    throw new LedgerunError('invalid', 'The config has no `oidc` with a `clientId`. Sign in with a token.');
  const openid = await import('openid-client');
  try {
    const execute = oidc.issuer.startsWith('http:') ? [openid.allowInsecureRequests] : [];
    const client = await openid.discovery(new URL(oidc.issuer), oidc.clientId, undefined, openid.None(), { execute });
    if ('callback' in request) {
      const checks = { pkceCodeVerifier: request.verifier, expectedState: request.state, idTokenExpected: true };
      return { token: (await openid.authorizationCodeGrant(client, new URL(request.callback), checks)).id_token };
    }
    const [verifier, state] = [openid.randomPKCECodeVerifier(), openid.randomState()];
    const challenge = {
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    };
    return {
      verifier,
      state,
      url: openid.buildAuthorizationUrl(client, {
        redirect_uri: request.redirect,
        scope: oidc.scope ?? 'openid email',
        state,
        ...challenge,
      }).href,
    };
  } catch (error) {
    throw new LedgerunError('unauthenticated', `Signing in at ${oidc.issuer} failed: ${messageOf(error)}.`);
  }
}
