import { CAPS, TENANT_ALLOWANCE, TOKENS_PER_CALL, treeOf } from './plans.js';
import { show } from './vendor.js';

/** For each budget, the requests that have surely counted against it, and by how much each. */
const SPENDING = {
  usd: (requests) => [requests.filter(({ tool, effect }) => tool === 'buy' && effect), 1],
  tokens: (requests) => [requests.filter(({ tool, fault }) => tool === 'model' && !fault), TOKENS_PER_CALL],
  steps(requests) {
    const steps = Map.groupBy(
      requests.filter(({ tool }) => tool !== 'find'),
      ({ ref }) => ref,
    );
    return [[...steps.values()].map(([first]) => first), 1];
  },
};

/** What went past a budget of a run or of the tenant, or past a cap on calls at once. */
export function overruns({ ledger, people, ids, launches, events, byRun }) {
  const beyondBudget = (id, first, [requests, each]) => {
    const raised = people.raised.filter((raise) => raise.id === id);
    const limitAt = (time) => Math.max(first, ...raised.filter(({ at }) => at <= time).map(({ limit }) => limit));
    return requests
      .filter(({ at }, index) => (index + 1) * each > limitAt(at))
      .map((one) => `${show(one)}, past ${id}`);
  };
  const trees = Map.groupBy(ledger, ({ ref }) => treeOf(ref));
  const days = Map.groupBy(ledger, ({ at }) => new Date(at).toISOString().slice(0, 10));
  return [
    ...launches.flatMap(({ name, budget = {} }) =>
      Object.entries(budget).flatMap(([kind, first]) =>
        kind === 'time'
          ? tooLate(first, byRun.get(ids.get(name)) ?? [])
          : beyondBudget(ids.get(name), first, SPENDING[kind](trees.get(name) ?? [])),
      ),
    ),
    ...[...days.values()].flatMap((requests) => beyondBudget('tenant', TENANT_ALLOWANCE, SPENDING.usd(requests))),
    ...beyondCap(CAPS.tenant, events, () => true),
    ...beyondCap(CAPS.account, events, ({ externalPrincipal }) => externalPrincipal === 'vendor-prod'),
    // The gateway's route of that name has no mutation.
    ...beyondCap(1, events, ({ name, target }) => name === 'mail' && target?.channel !== 'http'),
  ];
}

/** The calls that were admitted after a run's first time limit, and before anyone resumed it. */
function tooLate(limitMs, events) {
  const resumedAt = events.find(({ type }) => type === 'run.resumed')?.seq ?? Infinity;
  return events
    .filter(({ type, seq }) => type === 'call.prepared' && seq < resumedAt)
    .filter(({ time }) => Date.parse(time) - Date.parse(events[0].time) > limitMs)
    .map(({ runId, data }) => `${data.callId} of ${runId} came after ${limitMs} ms`);
}

/** The calls that were admitted while `cap` of their like were out. The vendor cannot tell: it goes on with calls that were given up. */
function beyondCap(cap, events, counts) {
  const out = new Set();
  return events
    .filter(({ type, data }) => type === 'call.finished' || (type === 'call.prepared' && counts(data)))
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time) || a.type.localeCompare(b.type))
    .filter(({ type, data }) =>
      type === 'call.prepared' ? out.add(data.callId).size > cap : void out.delete(data.callId),
    )
    .map(({ runId, data }) => `${data.callId} of ${runId} is one more than ${cap} at once`);
}
