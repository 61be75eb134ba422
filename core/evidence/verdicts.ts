import { OWN_WORDS } from '../definitions/evidence.js';
import type { EventOf } from '../schemas/events.js';
import type { ClaimKind, ClaimVerdict } from '../schemas/fields.js';
import type { Operation, RunState } from '../state/run.js';
import { type Check, type Cited, isAfter, type Ledger } from './ledger.js';

/** What one cited record does for a claim. Without a verdict, it neither helps nor hurts. */
export interface Bearing {
  verdict?: ClaimVerdict;
  why: string;
}

export type Claim = Pick<EventOf<'claim.made'>['data'], 'kind' | 'evidence' | 'confirmed'>;

const WORST_FIRST = ['contradicted', 'unsupported', 'stale', 'supported'] as const;
const NEEDS = {
  action: 'It cites no write that succeeded.',
  check: 'It cites no recorded check.',
  source: 'It cites nothing that was read.',
};

/** The worst of what the cited records say. No model has a say, and nothing here reads the statement's meaning. */
export function verdictOn(ledger: Ledger, runId: string, claim: Claim): Required<Bearing> & { bearings: Bearing[] } {
  const bearings = claim.evidence.map((id): Bearing => {
    const cited = id === null ? undefined : ledger.find(id, runId);
    return cited
      ? bearingOf(ledger, claim.kind, cited)
      : { verdict: 'unsupported', why: 'This run has no such record.' };
  });
  const all: Bearing[] = [
    ...bearings,
    ...(claim.confirmed
      ? []
      : [{ verdict: 'unsupported', why: 'What it quotes does not stand in what was read.' } as const]),
  ];
  const worst = WORST_FIRST.map((verdict) => all.find((bearing) => bearing.verdict === verdict)).find(Boolean);
  return { verdict: worst?.verdict ?? 'unsupported', why: worst?.why ?? NEEDS[claim.kind], bearings };
}

export function checkStatus(ledger: Ledger, check: Check): 'passed' | 'failed' | 'stale' {
  if (!check.data.passed) return 'failed';
  return ledger.changedAfter(check).length > 0 ? 'stale' : 'passed';
}

function bearingOf(ledger: Ledger, kind: ClaimKind, cited: Cited): Bearing {
  const { operation, record } = cited;
  const checks = (record ? [record] : (operation.records ?? [])).filter((one) => one.type === 'check.recorded');
  const bearings = [
    ...checks
      .map((check) => ofCheck(ledger, check))
      .map((bearing) => (kind === 'check' ? bearing : unlessGood(bearing))),
    ...(operation.effect === 'read' ? [] : [kind === 'action' ? ofWrite(cited) : unlessGood(ofWrite(cited))]),
  ];
  if (bearings.length > 0 && (kind !== 'source' || operation.effect !== 'read'))
    return (
      WORST_FIRST.map((verdict) => bearings.find((bearing) => bearing.verdict === verdict)).find(Boolean) ??
      (bearings[0] as Bearing)
    );
  if (kind === 'check' && isFailure(operation)) return { verdict: 'contradicted', why: 'The call failed.' };
  return kind === 'source' ? ofRead(ledger, cited) : unlessGood(ofRead(ledger, cited));
}

/** A record of another kind than the claim cannot carry it, but can still speak against it. */
function unlessGood(bearing: Bearing): Bearing {
  return bearing.verdict === 'supported' ? { why: bearing.why } : bearing;
}

function ofWrite({ run, operation }: Cited): Bearing {
  const { status, undone, records = [], operationId } = operation;
  if (isFailure(operation))
    return { verdict: 'contradicted', why: status === 'failed' ? 'The write failed.' : 'The write was never made.' };
  if (run.contradicted.has(operationId))
    return { verdict: 'contradicted', why: 'A late result contradicts how the write was settled.' };
  if (status !== 'succeeded') return { verdict: 'unsupported', why: 'The outcome of the write is not known.' };
  const last = records.findLast((record) => record.type === 'mutation.recorded')?.data.callId;
  const missed = records.some(
    ({ type, data }) =>
      type === 'mutation.recorded' &&
      data.callId === last &&
      data.after &&
      data.intended &&
      data.after !== data.intended,
  );
  if (missed) return { verdict: 'contradicted', why: 'The state after the write is not the one that it intended.' };
  if (undone) return { verdict: 'stale', why: 'The write has been undone since.' };
  return {
    verdict: 'supported',
    why: operation.settlement ? 'The write was settled as succeeded.' : 'The write succeeded.',
  };
}

function ofCheck(ledger: Ledger, check: Check): Bearing {
  const status = checkStatus(ledger, check);
  if (status === 'failed') return { verdict: 'contradicted', why: 'The check failed.' };
  if (status === 'stale') return { verdict: 'stale', why: 'An artifact is no longer the version that was checked.' };
  const latest = ledger.index.checks.get(check.data.name) as Check;
  const isAlike = JSON.stringify(latest.data.tested) === JSON.stringify(check.data.tested);
  if (!latest.data.passed && isAlike && isAfter(latest, check))
    return { verdict: 'contradicted', why: 'The same check failed later.' };
  return { verdict: 'supported', why: 'The check passed.' };
}

function ofRead(ledger: Ledger, { run, operation, record }: Cited): Bearing {
  if (record?.type === 'card.made') {
    const source = record.data.source && ledger.find(record.data.source, run.id);
    if (source && record.data.confirmed && source.record?.type !== 'card.made') return ofRead(ledger, source);
    return { verdict: 'unsupported', why: "The card's excerpt does not stand in what was read." };
  }
  if (operation.kind !== 'tool' || isOwnWords(run, operation))
    return { verdict: 'unsupported', why: "An agent's own words are no evidence." };
  if (operation.effect !== 'read') return { why: 'It is a write.' };
  if (operation.status !== 'succeeded') return { verdict: 'unsupported', why: 'The read did not succeed.' };
  const retrievals = (record ? [record] : (operation.records ?? [])).filter((one) => one.type === 'retrieval.recorded');
  const documents = retrievals.flatMap(({ data }) => data.documents);
  if (retrievals.length > 0 && documents.length === 0)
    return { verdict: 'unsupported', why: 'The retrieval found nothing.' };
  const isPartial = documents.some(({ whole }) => !whole) || isCut(operation);
  return { verdict: 'supported', why: isPartial ? 'Only a part of it was read.' : 'It was read.' };
}

export function isOwnWords({ start }: RunState, { name }: Operation): boolean {
  return OWN_WORDS.includes(name) && (start.data.claims || name === 'begin_task');
}

/** The model was shown only the start of the result. */
export function isCut({ calls }: Operation): boolean {
  return calls.some(({ finished, late }) => finished?.cut || late?.cut);
}

function isFailure({ status }: Operation): boolean {
  return status === 'failed' || status === 'denied' || status === 'abandoned';
}
