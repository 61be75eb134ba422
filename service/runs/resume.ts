import { describeShortfall, raised, stillShort, TENANT, withSettings } from '../../core/decisions/budget.js';
import { LedgerunError } from '../../core/errors.js';
import { WAKE_ON_RESUME } from '../../core/protocol.js';
import type { Budget } from '../../core/schemas/fields.js';
import type { ResumeRequest } from '../../core/schemas/requests.js';
import type { RunView } from '../../core/schemas/views.js';
import { shared } from '../../core/state/charges.js';
import { pausedByTenant, raisedFor, runAccount, tenantAccount } from '../../trail/acts/accounts.js';
import { actorOf } from '../../trail/identities.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import { type Context, requireOpen, requirePerson, requireRole } from '../context.js';
import { changeRun, describePause } from './views.js';

/** Lets a paused run go on. The limits in `budget` replace the run's own, and those in `tenantBudget` today's. */
export function resumeRun(context: Context, runId: string, request: ResumeRequest): Promise<RunView> {
  const { caller } = context;
  const work = async (run: RunWriter, transaction: Transaction): Promise<void> => {
    const { pause } = run.state;
    requireOpen(run.state);
    const budget = withSettings(run.state.budget, request.budget);
    const tenantBudget = request.tenantBudget && withSettings({}, request.tenantBudget);
    if (tenantBudget || raised(run.state.budget, budget).length > 0) requireRole(caller, 'budget', 'Raising a budget');
    if (pause?.type === 'run.restored') {
      requireRole(caller, 'approver', 'Resuming after a restore');
      requirePerson(caller, 'Resuming after a restore');
      if (!request.reason?.trim())
        throw new LedgerunError('invalid', 'Say in `reason` (--reason) what you have checked since the restore.');
    }
    if (pause?.type === 'breaker.tripped') requireRole(caller, 'approver', 'Resuming after a breaker');
    if (pause?.type === 'journal.diverged' || pause?.type === 'gaps.blocked')
      throw new LedgerunError('conflict', describePause(pause));
    if (!pause && !request.budget && !tenantBudget) {
      throw new LedgerunError(
        'conflict',
        `${runId} itself is not paused, so there is nothing to resume. See: ledgerun show ${runId}`,
      );
    }
    await requireRoom(context, transaction, run, budget, tenantBudget);

    const reason = run.storeOptional(request.reason);
    const pausedByThis = ({ state }: RunWriter): boolean =>
      state.pause?.type === 'budget.reached'
        ? state.pause.data.owner === runId
        : state.pause?.type === 'run.restored' && pause?.type === 'run.restored';
    run.append('run.resumed', { budget, tenantBudget }, { reason }, actorOf(caller));
    const descendants = (await transaction.descendants(run)).filter((one) => !one.state.end && pausedByThis(one));
    for (const one of descendants) one.append('run.resumed', { budget: one.state.budget }, {}, actorOf(caller));
    for (const one of [run, ...descendants])
      one.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_RESUME } });
    await transaction.shared.release(shared.tree(runId), 'first');

    if (!tenantBudget) return;
    const name = raisedFor(caller.tenant, run.now);
    transaction.shared.set(name, { ...(await transaction.shared.get<Budget>(name)), ...tenantBudget });
    await transaction.shared.release(pausedByTenant(caller.tenant), 'all');
  };
  return changeRun(context, runId, work, [shared.tenant(caller.tenant)]);
}

/** A run that would only be paused again is not resumed. */
async function requireRoom(
  { catalog, caller }: Context,
  transaction: Transaction,
  { state }: RunWriter,
  budget: Budget,
  tenantBudget?: Budget,
): Promise<void> {
  const tenant = await tenantAccount(transaction, catalog.config, caller.tenant);
  if (tenantBudget && !tenant)
    throw new LedgerunError('invalid', 'This tenant has no `dailyBudget` in the config, so there is none to raise.');
  if (state.pause?.type !== 'budget.reached') return;

  const { owner } = state.pause.data;
  const account = owner === TENANT ? tenant : await runAccount(transaction, transaction.run(owner).state);
  const limits = owner === TENANT ? tenantBudget : owner === state.id ? budget : {};
  const lacking = account && stillShort({ ...account, budget: { ...account.budget, ...limits } }, state.pause.data);
  if (!lacking) return;
  const fix =
    owner === TENANT ? 'in `tenantBudget` (--tenant)' : owner === state.id ? 'in `budget`' : `when you resume ${owner}`;
  throw new LedgerunError(
    'conflict',
    `Nothing was changed, since the run would pause again at once: ${describeShortfall(lacking, state.id)} Give a higher "${lacking.limit}" limit ${fix}.`,
  );
}
