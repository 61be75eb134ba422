import type { Surroundings } from '../../core/decisions/admission.js';
import type { Breaker } from '../../core/decisions/breaker.js';
import { tenantLimits } from '../../core/definitions/limits.js';
import type { OperationRef, QueueCause } from '../../core/schemas/fields.js';
import { shared } from '../../core/state/charges.js';
import { type Call, inDoubt, type Operation, type RunState, rootOf } from '../../core/state/run.js';
import { runAccount, tenantAccount } from '../../trail/acts/accounts.js';
import { gapsBefore } from '../../trail/acts/gaps.js';
import { isLocked } from '../../trail/acts/locks.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import type { Trail } from '../../trail/trail.js';
import type { Next, Passage } from './passage.js';
import { breakerName, sharingOf, slotsOf } from './sharing.js';

type Inquiry = Extract<Next, { kind: 'inquire' }>;

/** Reads what bears on a call from outside its run, or says what must first be learnt outside the transaction. */
export async function survey(
  trail: Trail,
  transaction: Transaction,
  run: RunState,
  passage: Passage,
): Promise<Surroundings | Inquiry> {
  const { tenant, limits, action } = passage;
  const { metered, credential, mutates } = sharingOf(passage);
  const around: Surroundings = { accounts: [], slots: [] };
  const addSlots = async (
    queue: string,
    limit: number | undefined,
    cause: QueueCause = 'concurrency',
  ): Promise<void> => {
    if (limit !== undefined)
      around.slots.push({ cause, queue, limit, open: (await transaction.shared.meter(queue)).open });
  };

  const name = action.target?.credential;
  if (name && (await isLocked(transaction.shared, name))) around.locked = name;
  for (const id of [run.id, ...run.start.data.ancestors])
    around.accounts.push(await runAccount(transaction, transaction.run(id).state));
  if (metered) {
    const account = await tenantAccount(transaction, limits, tenant);
    if (account) around.accounts.push(account);
    await addSlots(shared.tenant(tenant), tenantLimits(limits, tenant)?.concurrency);
  }
  if (credential) {
    const queue = breakerName(credential.key);
    around.breaker = { queue, state: await transaction.shared.get<Breaker>(queue) };
    if (around.breaker.state && !credential.watched)
      return { kind: 'inquire', inquire: async () => ({ credentialIsFailing: true }) };
    if (credential.capped) await addSlots(shared.credential(credential.key), slotsOf(limits, action.externalPrincipal));
  }
  // Two at once could undo each other's change, and each would record the other's as its own.
  if (mutates) await addSlots(shared.target(mutates), 1, 'target');

  const own = run.operations.get(passage.operationId);
  const isFirstCall = !own?.calls.length;
  // A retry is not held up by the doubt that it is there to clear.
  if (action.facts.effect === 'irreversible' && !(own && inDoubt(own)))
    around.gaps = await gapsBefore(transaction, run, action.lost);
  const earlier = isFirstCall ? await earlierWrite(trail, transaction, passage) : undefined;
  if (!earlier) return around;
  return 'kind' in earlier ? earlier : { ...around, earlier };
}

async function earlierWrite(
  trail: Trail,
  transaction: Transaction,
  { runId, action, earlier }: Passage,
): Promise<Surroundings['earlier'] | Inquiry> {
  const found = action.write && (await transaction.writes.find(action.write));
  if (!found) return undefined;
  // The write's own run hears of an undo only after that has succeeded.
  const fingerprint = action.undoOf?.(found.ref.operationId);
  const undo = fingerprint ? await transaction.writes.find({ fingerprint }) : undefined;
  const { ref } = undo?.isOpen ? undo : found;
  // The earlier write's run must be locked too, so that it cannot end unheard between this look and our joining its queue.
  const known = earlier?.ref.operationId === ref.operationId ? earlier : undefined;
  const operation = known && transaction.run(ref.runId).state.operations.get(ref.operationId);
  if (!operation || operation.status !== known.status)
    return { kind: 'inquire', inquire: () => readEarlier(trail, ref) };
  // Two agents can have tools of one name, for staging and for production.
  const { write, versions, externalPrincipal } = (operation.calls[0] as Call).prepared;
  const [own, theirs] = [transaction.run(runId).state, transaction.run(ref.runId).state];
  // A tool may take its customer from the context. One tree has one launch, whatever its agents keep of that.
  const isSameLaunch =
    rootOf(own) === rootOf(theirs) ||
    (write?.context === action.write?.context && own.start.data.purpose === theirs.start.data.purpose);
  const isSame =
    isSameLaunch &&
    !theirs.erased.has('evidence') &&
    !theirs.contradicted.has(ref.operationId) &&
    !undo &&
    !operation.undone &&
    write?.args === action.argsDigest &&
    versions.tool === action.versions.tool &&
    externalPrincipal === action.externalPrincipal;
  return { ref, status: operation.status, isSame };
}

async function readEarlier({ journal, content }: Trail, ref: OperationRef): Promise<Partial<Passage>> {
  const { status, result, erased } = await journal.read(ref.runId, (run) => ({
    erased: run.erased.has('evidence'),
    ...(run.operations.get(ref.operationId) as Operation),
  }));
  if (!status) throw new Error('The list of writes names an operation that the journal lacks.');
  return {
    earlier: { ref, status, result: result && !erased ? await content.readJson(ref.runId, result) : undefined },
  };
}
