import { type BuiltInRole, hasRole } from '../core/decisions/roles.js';
import { LedgerunError } from '../core/errors.js';
import type { RunState } from '../core/state/run.js';
import type { Catalog, ToolFinder } from '../trail/catalog.js';
import { type Caller, DEFAULT_TENANT } from '../trail/identities.js';
import type { Run } from '../trail/journal/run-cache.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { noSuchRun, type Transaction } from '../trail/journal/transaction.js';
import type { Trail } from '../trail/trail.js';
import { readRunToken } from './gateway/run-token.js';

export interface Service {
  trail: Trail;
  catalog: Catalog;
  toolbox: ToolFinder;
  /** Takes known secrets out of text. */
  scrub(text: string): string;
  /** What a launched process must not read, and must not change. */
  privatePaths: { hidden: string[]; readOnly: string[] };
  /** Aborts when this process begins to stop. */
  closing: AbortSignal;
}

/** What every use case is given: the store, the agents, and who asks. */
export interface Context extends Service {
  caller: Caller;
  /** Set if a launched process asks. Then the caller is its initiator, without any role. */
  parent?: RunState['start'];
}

export async function authenticate(service: Service, token: string | undefined): Promise<Context> {
  const runId = readRunToken(service.trail.keyring, token ?? '')?.runId;
  if (runId) return asProcess(service, runId);
  const caller = token === undefined ? undefined : await service.trail.identities.authenticate(token);
  if (caller) return { ...service, caller };
  const cause = token === undefined ? 'The request has no bearer token.' : 'The token is not valid here.';
  throw new LedgerunError('unauthenticated', `${cause} \`ledgerun tokens create NAME\` makes one.`);
}

async function asProcess(service: Service, runId: string): Promise<Context> {
  const { journal, presence, identities } = service.trail;
  const [start, isPresent] = await Promise.all([journal.read(runId, (run) => run.start), presence.isPresent(runId)]);
  if (!isPresent)
    throw new LedgerunError('unauthenticated', `The process of ${runId} has gone, and its token with it.`);
  const caller = { ...(await identities.name(start.actor)), tenant: start.tenant, roles: [] } as Caller;
  return { ...service, caller, parent: start };
}

export function readRun<T>(
  { trail, caller }: Context,
  runId: string,
  pick: (state: RunState, run: Run) => T,
): Promise<T> {
  return trail.journal.read(runId, (state, run) => pick(visibleTo(caller, state), run));
}

/** A run, and then its descendants. */
export async function readTree<T>(
  { trail, caller }: Context,
  runId: string,
  pick: (runs: RunState[]) => T,
): Promise<T> {
  const below = await trail.queries.descendants(caller.tenant, runId);
  return trail.journal.readAll([runId, ...below], (runs) => pick(runs.map((run) => visibleTo(caller, run))));
}

export function writeRun<T>(
  { trail, caller }: Context,
  runId: string,
  work: (run: RunWriter, transaction: Transaction) => T | Promise<T>,
  locks?: string[],
): Promise<T> {
  return trail.journal.transact({ runs: [runId], locks }, (transaction) => {
    const run = transaction.run(runId);
    visibleTo(caller, run.state);
    return work(run, transaction);
  });
}

export function requireRole(caller: Caller, role: BuiltInRole, act: string): void {
  if (hasRole(caller, role)) return;
  throw new LedgerunError(
    'forbidden',
    `${act} needs the role ${role}. Use a token from: ledgerun tokens create NAME --role ${role}`,
  );
}

export function requirePerson(caller: Caller, act: string): void {
  if (caller.kind !== 'person')
    throw new LedgerunError('forbidden', `${act} takes a person. Use a token that was made without --service.`);
}

/** For what all tenants share. */
export function requireOperator(caller: Caller, act: string): void {
  requireRole(caller, 'admin', act);
  if (caller.tenant !== DEFAULT_TENANT)
    throw new LedgerunError(
      'forbidden',
      `${act} concerns every tenant. Use an admin's token of the tenant "${DEFAULT_TENANT}".`,
    );
}

export function requireOpen(run: RunState): void {
  if (run.end) throw new LedgerunError('conflict', `${run.id} has ended: it is ${run.end.status}. Launch a new run.`);
}

/** Another tenant's run looks like none at all. */
function visibleTo(caller: Caller, run: RunState): RunState {
  if (run.start.tenant !== caller.tenant) throw noSuchRun(run.id);
  return run;
}
