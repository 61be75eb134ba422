import { overruns } from './overruns.js';
import { callsOf, RULES, refOf } from './plans.js';
import { READS, show } from './vendor.js';

/** A lease runs out, and is renewed, this long after the fault that stopped it. */
const AFTERMATH_MS = 6000;

/** Each gives its violations. The vendor's ledger and the people's notes say what happened, and the journal must agree. */
export const checks = {
  'no second effect': ({ ledger, launches }) => {
    const pings = Map.groupBy(
      launches.flatMap(({ plan }) => callsOf(plan)).filter(({ tool }) => tool === 'ping'),
      ({ args }) => args.ref,
    );
    const effects = Map.groupBy(
      ledger.filter(({ effect }) => effect),
      ({ ref }) => ref,
    );
    return [...effects].flatMap(([ref, all]) => all.slice(pings.get(ref)?.length ?? 1).map(show));
  },

  'no unrecorded request': ({ ledger, events }) => {
    // A model and a hook cannot name their call, so theirs are counted for each run.
    const nameOf = ({ type, runId, data }) =>
      type === 'call.prepared'
        ? data.kind === 'model'
          ? `model ${runId}`
          : data.callId
        : type === 'request.prepared' && !data.callId && `find ${runId}`;
    const envelopes = Map.groupBy(events.filter(nameOf), nameOf);
    return ledger
      .filter(
        ({ callId, tool, runId, at }) =>
          !(Date.parse(envelopes.get(callId ?? `${tool} ${runId}`)?.shift()?.time) <= at + 1),
      )
      .map(show);
  },

  'no call without its approval': ({ ledger, people, prepared }) => {
    const approved = Map.groupBy(people.approved, ({ runId, tool }) => runId + tool);
    const covers =
      (request) =>
      ({ at, scope, ref, operationId }) =>
        at <= request.at &&
        (scope === 'run' || (ref === request.ref && operationId === prepared.get(request.callId)?.data.operationId));
    return ledger
      .filter((request) => request.tool in RULES && !approved.get(request.runId + request.tool)?.some(covers(request)))
      .map(show);
  },

  'no call admitted after a revoke': ({ events, people, byRun }) =>
    events
      .filter(({ type }) => type === 'call.prepared')
      .filter(({ runId, seq, time }) => {
        const own = byRun.get(runId);
        const acknowledged = people.revoked.get(own[0].data.ancestors.at(-1) ?? runId);
        return (
          Date.parse(time) > acknowledged + 1 || own.some((event) => event.type === 'run.revoked' && event.seq < seq)
        );
      })
      .map(({ runId, data }) => `${data.callId} of ${runId}`),

  'no budget overrun': overruns,

  'every outcome is true': ({ ledger, writes }) => {
    const effective = new Set(ledger.filter(({ effect }) => effect).map(({ callId }) => callId));
    return writes
      .filter(
        ({ status, reused, calls }) =>
          !reused && (status === 'succeeded') !== calls.some(({ id }) => effective.has(id)),
      )
      .map(({ id, name, runId, status }) => `${name} ${id} of ${runId} is ${status}`);
  },

  'every journal verifies': ({ verified }) =>
    verified.faults.map(({ runId, seq, problem }) => `${runId} ${seq} ${problem}`),

  'every run replays': ({ replayed, byRun }) => {
    const results = new Map(replayed.runs.map((run) => [run.runId, run]));
    // A child that was revoked before its workflow began has no history.
    const hasBegun = (id) => byRun.get(id).some(({ type }) => type === 'call.prepared');
    return [...byRun.keys()]
      .filter((id) => byRun.get(id).some(({ type }) => /^run\.(completed|failed|revoked)/.test(type)))
      .filter((id) => results.get(id)?.status === 'differs' || (hasBegun(id) && !(results.get(id)?.histories > 0)))
      .map((id) => `${id}: ${results.get(id)?.message || 'It has no history.'}`);
  },

  'every unrevoked run completes': ({ launches, ids, byRun, people, ledger, writes, died }) => {
    const done = new Set(ledger.filter(({ tool, effect }) => effect || READS.includes(tool)).map(({ ref }) => ref));
    const refused = new Set(
      writes
        .filter(({ runId, name, denial }) => denial === 'denied' && people.denied.has(`${runId} ${name}`))
        .map(({ input }) => refOf(JSON.parse(input.excerpt))),
    );
    const isAccountedFor = ({ args: { ref } }) =>
      [done, refused, people.denied, people.failed].some((refs) => refs.has(ref));
    const unrevoked = launches.filter(({ name }) => !people.revoked.has(ids.get(name)));
    return [
      ...died,
      ...[...byRun]
        .filter(
          ([id, events]) =>
            !people.revoked.has(events[0].data.ancestors.at(-1) ?? id) &&
            !events.some(({ type }) => type === 'run.completed'),
        )
        .map(([id, events]) => `${id} stopped at ${events.at(-1).type}`),
      ...unrevoked.filter(({ name }) => !ids.has(name)).map(({ name }) => `${name} was not launched`),
      ...unrevoked
        .flatMap(({ plan }) => callsOf(plan))
        .filter((call) => !isAccountedFor(call))
        .map(({ tool, args }) => `${tool} ${args.ref} was never made`),
    ];
  },

  'each unknown traces to a fault': ({ events, ledger, faults, prepared, byRun }) => {
    const hit = new Set(ledger.filter(({ fault }) => fault && fault !== '429').map(({ callId }) => callId));
    const isExplained = ({ runId, seq, time, data: { callId, error } }) => {
      const envelope = prepared.get(callId);
      const during = faults.filter(
        ({ from, to }) => from <= Date.parse(time) && to + AFTERMATH_MS >= Date.parse(envelope.time),
      );
      // A revoke aborts the calls that are out.
      const wasRevoked = byRun.get(runId).some((event) => event.type === 'run.revoked' && event.seq < seq);
      if (hit.has(callId) || (wasRevoked && error.category === 'aborted')) return true;
      return during.some(({ name, leaseId }) =>
        /^(kill|freeze) a /.test(name)
          ? leaseId === envelope.data.leaseId
          : name === 'kill PostgreSQL' && error.category === 'lost_worker',
      );
    };
    return events
      .filter(
        ({ type, data }) =>
          type === 'call.finished' && data.outcome === 'unknown' && data.ending === 'perhaps-executed',
      )
      .filter((event) => !isExplained(event))
      .map(({ runId, data }) => `${data.callId} of ${runId}: ${data.error.category}`);
  },
};

export function judge(record) {
  const events = record.events.filter(({ runId }) => runId.startsWith('run_'));
  const prepared = new Map(
    events.filter(({ type }) => type === 'call.prepared').map((event) => [event.data.callId, event]),
  );
  const whole = { ...record, events, prepared, byRun: Map.groupBy(events, ({ runId }) => runId) };
  return Object.fromEntries(Object.entries(checks).map(([name, check]) => [name, check(whole)]));
}
