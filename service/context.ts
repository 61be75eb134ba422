import { LedgerunError } from '../core/errors.js';
import type { RunState } from '../core/state/run.js';
import type { Catalog } from '../trail/catalog.js';
import type { Caller } from '../trail/identities.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { noSuchRun } from '../trail/journal/transaction.js';
import type { Trail } from '../trail/trail.js';

export interface Service {
  trail: Trail;
  catalog: Catalog;
}

/** What every use case is given: the store, the agents, and who asks. */
export interface Context extends Service {
  caller: Caller;
}

export async function authenticate(service: Service, token: string | undefined): Promise<Context> {
  const caller = token === undefined ? undefined : await service.trail.identities.authenticate(token);
  if (caller) return { ...service, caller };
  const cause = token === undefined ? 'The request has no bearer token.' : 'The token is not valid here.';
  throw new LedgerunError('unauthenticated', `${cause} \`ledgerun tokens create NAME\` makes one.`);
}

export function readRun<T>({ trail, caller }: Context, runId: string, pick: (run: RunState) => T): Promise<T> {
  return trail.journal.read(runId, (run) => pick(visibleTo(caller, run)));
}

export function writeRun<T>({ trail, caller }: Context, runId: string, work: (run: RunWriter) => T): Promise<T> {
  return trail.journal.write(runId, (run) => {
    visibleTo(caller, run.state);
    return work(run);
  });
}

export function requireOpen(run: RunState): void {
  if (run.end) throw new LedgerunError('conflict', `${run.id} has ended: it is ${run.end.status}. Launch a new run.`);
}

/** Another tenant's run looks like none at all. */
function visibleTo(caller: Caller, run: RunState): RunState {
  if (run.start.tenant !== caller.tenant) throw noSuchRun(run.id);
  return run;
}
