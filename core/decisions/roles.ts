import type { Terms } from '../schemas/fields.js';

/** The roles that ledgerun itself asks for, each with those that come with it. */
const IMPLIED = {
  launcher: [],
  viewer: [],
  reader: ['viewer'],
  revealer: ['reader', 'viewer'],
  approver: ['viewer'],
  settler: ['viewer'],
  budget: ['viewer'],
  auditor: ['viewer'],
  delegate: [],
  // Not `delegate`: whoever can speak for others can make up a quorum alone.
  admin: ['launcher', 'viewer', 'reader', 'revealer', 'approver', 'settler', 'budget', 'auditor'],
};

export type BuiltInRole = keyof typeof IMPLIED;
export const builtInRoles = Object.keys(IMPLIED) as BuiltInRole[];

export interface Holder {
  id: string;
  roles: string[];
}

export function hasRole({ roles }: Pick<Holder, 'roles'>, role: string): boolean {
  return roles.some(
    (held) =>
      held === role || (Object.hasOwn(IMPLIED, held) && (IMPLIED[held as BuiltInRole] as string[]).includes(role)),
  );
}

/** Whether they have a role that only an approval rule or a task knows. */
export function hasOwnRole({ roles }: Pick<Holder, 'roles'>): boolean {
  return roles.some((role) => !Object.hasOwn(IMPLIED, role));
}

/** The roles of which someone lacks every one, if they may not decide under `terms`. */
export function lackedRoles(holder: Pick<Holder, 'roles'>, terms: Terms): string[] | undefined {
  const roles = terms.roles.length > 0 ? terms.roles : ['approver'];
  return roles.some((role) => hasRole(holder, role)) ? undefined : roles;
}

export function mayApprove(holder: Holder, terms: Terms, initiator: string): boolean {
  return !lackedRoles(holder, terms) && !(terms.notInitiator && holder.id === initiator);
}
