import type { Verification } from '../core/schemas/views.js';
import { verifyStore } from '../trail/verify.js';
import type { Context } from './context.js';

export function verify({ trail, caller }: Context, runId?: string): Promise<Verification> {
  return verifyStore(trail, { tenant: caller.tenant, runId });
}
