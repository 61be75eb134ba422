import { type BuiltInRole, hasRole } from '../core/decisions/roles.js';
import { LedgerunError } from '../core/errors.js';
import type { RunState } from '../core/state/run.js';
import type { Catalog, ToolFinder } from '../trail/catalog.js';
import { type Caller, DEFAULT_TENANT } from '../trail/identities.js';
import type { Run } from '../trail/journal/run-cache.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { noSuchRun, type Transaction } from '../trail/journal/transaction.js';
import type { Scope } from '../trail/queries/queries.js';
import type { Trail } from '../trail/trail.js';
import type { AccessLog } from './access/access-log.js';
import type { RateLimit } from './access/rate.js';
import type { Stalls } from './temporal/stalls.js';

export interface Service {
  trail: Trail;
  catalog: Catalog;
  toolbox: ToolFinder;
  access: AccessLog;
  rate: RateLimit;
  stalls: Stalls;
  /** Takes known secrets out of text. */
  scrub(text: string): string;
  /** What a launched process must not read, and must not change. */
  privatePaths: { hidden: string[]; readOnly: string[] };
  /** Aborts when this process begins to stop. */
  closing: AbortSignal;
  hasLease(): boolean;
}

/** What every use case is given: the store, the agents, and who asks. */
export interface Context extends Service {
  caller: Caller;
  /** Which of the tenant's runs this request may touch: all, the caller's own, or any for a decision of theirs. */
  reach: 'tenant' | 'own' | 'decisions';
  /** Why they ask, in their words. */
  purpose?: string;
  /** They want what is masked, which is journaled. */
  reveal: boolean;
  /** Set if a launched process asks. Then the caller is its initiator, with no role but `launcher`. */
  parent?: RunState['start'];
}

export function readRun<T>(context: Context, runId: string, pick: (state: RunState, run: Run) => T): Promise<T> {
  return context.trail.journal.read(runId, (state, run) => pick(visibleTo(context, state), run));
}

/** A run, and then its descendants. */
export async function readTree<T>(context: Context, runId: string, pick: (runs: RunState[]) => T): Promise<T> {
  const below = await context.trail.queries.descendants(context.caller.tenant, runId);
  return context.trail.journal.readAll([runId, ...below], (runs) => pick(runs.map((run) => visibleTo(context, run))));
}

export function writeRun<T>(
  context: Context,
  runId: string,
  work: (run: RunWriter, transaction: Transaction) => T | Promise<T>,
  locks?: string[],
): Promise<T> {
  return context.trail.journal.transact({ runs: [runId], locks }, (transaction) => {
    const run = transaction.run(runId);
    visibleTo(context, run.state);
    return work(run, transaction);
  });
}

/** The run of an approval or a write, if it is in reach. */
export async function runOf(context: Context, table: 'approvals' | 'writes', id: string): Promise<string | undefined> {
  const runId = await context.trail.queries.runOf(table, context.caller.tenant, id);
  return runId && isVisible(context, (await context.trail.journal.peek(runId)).state) ? runId : undefined;
}

export function requireRole(caller: Caller, role: BuiltInRole, act: string): void {
  if (!hasRole(caller, role)) throw lacksRole(act, [role]);
}

export function lacksRole(act: string, roles: string[]): LedgerunError {
  const fix = `Use a token from: ledgerun tokens create NAME --role ${roles[0]}`;
  return new LedgerunError('forbidden', `${act} needs the role ${roles.join(' or ')}. ${fix}`);
}

export function requirePerson(caller: Caller, act: string): void {
  if (caller.kind !== 'person')
    throw new LedgerunError('forbidden', `${act} takes a person. Use a token that was made without --service.`);
}

/** For what all tenants share. */
export function requireOperator(caller: Caller, act: string): void {
  requireRole(caller, 'admin', act);
  if (caller.tenant !== DEFAULT_TENANT || caller.home || caller.purposes)
    throw new LedgerunError(
      'forbidden',
      `${act} concerns every tenant. Use an admin's token of the tenant "${DEFAULT_TENANT}".`,
    );
}

export function requireOpen(run: RunState): void {
  if (run.end) throw new LedgerunError('conflict', `${run.id} has ended: it is ${run.end.status}. Launch a new run.`);
}

export function scopeOf({ caller, reach }: Context): Scope {
  return { tenant: caller.tenant, purposes: caller.purposes, launcher: reach === 'own' ? caller.id : undefined };
}

/** A platform reaches what it launched for others. Speaking for one of them, it reaches only theirs. */
export function hasLaunched(caller: Caller, { start }: Pick<RunState, 'start'>): boolean {
  return hasRole(caller, 'launcher') && (start.initiator === caller.id || start.actor.via === caller.id);
}

/** A run that is out of reach looks like none at all. */
function visibleTo(context: Context, run: RunState): RunState {
  if (!isVisible(context, run)) throw noSuchRun(run.id);
  return run;
}

function isVisible({ caller, reach }: Context, run: RunState): boolean {
  const { tenant, data } = run.start;
  const isForThem = caller.purposes?.includes(data.purpose ?? '') ?? true;
  return tenant === caller.tenant && isForThem && (reach !== 'own' || hasLaunched(caller, run));
}
