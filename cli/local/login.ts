import * as openid from 'openid-client';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { SignInView } from '../../core/schemas/trust.js';
import { note, safe } from '../output/text.js';

/** Signs in at the server's issuer with the device flow, and gives the token. */
export async function login(url: string): Promise<string> {
  try {
    const response = await fetch(`${url.replace(/\/+$/, '')}/sign-in`);
    const { issuer, clientId, scope } = (await response.json()) as Partial<SignInView>;
    if (!issuer || !clientId) throw new Error('The server has no `oidc` with a `clientId` in its config');
    const isLocal = /^http:\/\/(localhost|127\.0\.0\.1)[:/]/.test(issuer);
    const client = await openid.discovery(new URL(issuer), clientId, undefined, openid.None(), {
      execute: isLocal ? [openid.allowInsecureRequests] : [],
    });
    const device = await openid.initiateDeviceAuthorization(client, { scope: scope ?? 'openid' });
    note(
      safe(
        `Open ${device.verification_uri_complete ?? device.verification_uri} and confirm the code ${device.user_code}`,
      ),
    );
    const { id_token: token } = await openid.pollDeviceAuthorizationGrant(client, device);
    if (!token) throw new Error('The issuer gave no ID token. Allow this client the scope `openid` there');
    return token;
  } catch (error) {
    throw new LedgerunError('unauthenticated', `Signing in at ${url} failed: ${messageOf(error)}.`);
  }
}
