import type { Terms } from '../schemas/fields.js';

/** The roles that ledgerun itself asks for. `admin` holds them all, but none that an approval rule makes up. */
export type BuiltInRole = 'admin' | 'approver' | 'budget';

const BUILT_IN: string[] = ['admin', 'approver', 'budget'] satisfies BuiltInRole[];

export interface Holder {
  id: string;
  roles: string[];
}

export function hasRole({ roles }: Pick<Holder, 'roles'>, role: string): boolean {
  return roles.includes(role) || (BUILT_IN.includes(role) && roles.includes('admin'));
}

/** The roles of which someone lacks every one, if they may not decide under `terms`. */
export function lackedRoles(holder: Pick<Holder, 'roles'>, terms: Terms): string[] | undefined {
  const roles = terms.roles.length > 0 ? terms.roles : ['approver'];
  return roles.some((role) => hasRole(holder, role)) ? undefined : roles;
}

export function mayApprove(holder: Holder, terms: Terms, initiator: string): boolean {
  return !lackedRoles(holder, terms) && !(terms.notInitiator && holder.id === initiator);
}
