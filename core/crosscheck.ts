import type { SentView } from './schemas/gateway.js';

/** One action in a vendor's audit log. */
export interface LogEntry {
  /** Its line, or its number in a JSON list. */
  line: number;
  requestId?: string;
  key?: string;
  callId?: string;
  status?: string;
  fields: Record<string, unknown>;
}

export interface Match {
  entry: LogEntry;
  call: SentView;
  by: 'requestId' | 'callId' | 'key';
}

export interface Crosscheck {
  accounts: string[];
  matches: Match[];
  /** Vendor actions that we never sent. */
  foreign: { entry: LogEntry; why: string }[];
  /** Our calls that the log lacks. `amid`: it has calls from before and after. */
  missing: { call: SentView; amid: boolean }[];
  /** `outcome` is null where the log does not say how the request ended. */
  settles: (Match & { outcome: 'succeeded' | 'failed' | null })[];
  /** Reads of ours, if the log seems to keep none. */
  readsLeftOut: number;
}

const SUCCESS = /^(2\d\d\b.*|ok|success(ful)?|succeeded|completed?|created)$/i;
// An "error" or a 500 says nothing of what was done.
const FAILURE = /^(4(?!08|09)\d\d\b.*|denied|rejected|declined|forbidden|unauthorized)$/i;

const statusOf = ({ status = '' }: LogEntry): number => Number.parseInt(status, 10);
const isSame = (entry: LogEntry, call: SentView): boolean =>
  statusOf(entry) === call.status || (SUCCESS.test(entry.status ?? '') && call.ending === 'succeeded');
const mayBe = (entry: LogEntry, call: SentView): boolean =>
  call.status === null && (call.ending !== 'succeeded' || !FAILURE.test(entry.status ?? ''));
const isNoOther = (entry: LogEntry, call: SentView): boolean =>
  Number.isNaN(statusOf(entry)) && !(SUCCESS.test(entry.status ?? '') && call.status !== null);

/** The attempts at one write share a key, so their statuses tell which line is whose. */
const PASSES = [
  ['requestId', () => true],
  ['callId', isSame],
  ['callId', () => true],
  ['key', isSame],
  ['key', mayBe],
  ['key', isNoOther],
] as const;

/** Joins a log to our calls by ids alone. Time never makes a match. */
export function crosscheck(entries: LogEntry[], all: SentView[], account?: string): Crosscheck {
  const calls = all.filter(
    ({ hasRequests, ending, status }) => !hasRequests && (ending !== 'not-executed' || status !== null),
  );
  const { matches, foreign } = join(entries, calls);
  const matched = new Set(matches.map(({ call }) => call));
  const accounts = account ? [account] : [...new Set(matches.map(({ call }) => call.externalPrincipal as string))];
  const times = matches.map(({ call }) => call.at).sort();
  const keepsReads = matches.some(({ call }) => call.effect === 'read');
  const absent = calls.filter(
    (call) =>
      !matched.has(call) &&
      call.ending !== 'not-executed' &&
      (accounts.length === 0 || accounts.includes(call.externalPrincipal as string)),
  );
  const missing = absent
    .filter(({ effect }) => keepsReads || effect !== 'read')
    .map((call) => ({ call, amid: call.at >= (times[0] ?? '~') && call.at <= (times.at(-1) ?? '') }));
  return {
    accounts,
    matches,
    foreign,
    missing,
    settles: settlements(matches, calls, entries),
    readsLeftOut: absent.length - missing.length,
  };
}

function join(entries: LogEntry[], calls: SentView[]): Pick<Crosscheck, 'matches' | 'foreign'> {
  const index = {
    requestId: Map.groupBy(calls, (call) => call.vendorRequestId || null),
    callId: Map.groupBy(calls, (call) => call.callId || null),
    key: Map.groupBy(calls, (call) => call.idempotencyKey || null),
  };
  const found = new Map<LogEntry, Match>();
  const taken = new Set<SentView>();
  const byRequestId = new Map<string | undefined, Match>();
  // The surest id goes first, so that a weaker one cannot take its call.
  for (const [by, isAlike] of PASSES) {
    for (const entry of entries) {
      if (found.has(entry)) continue;
      // A vendor may log one request on several lines.
      const twin = entry.requestId && byRequestId.get(entry.requestId);
      const isFree = (call: SentView): boolean =>
        !taken.has(call) && isAlike(entry, call) && (by === 'requestId' || !entry.requestId || !call.vendorRequestId);
      const call = twin ? twin.call : index[by].get(entry[by] ?? '')?.find(isFree);
      if (!call) continue;
      found.set(entry, { entry, call, by: twin ? twin.by : by });
      byRequestId.set(entry.requestId, found.get(entry) as Match);
      taken.add(call);
    }
  }
  const whyForeign = ({ requestId, key, callId }: LogEntry): string => {
    if (index.key.has(key ?? '') || index.callId.has(callId ?? ''))
      return 'It bears an id of ours, but we sent no such request with it.';
    return requestId || key || callId ? 'No call of ours has its ids.' : 'It has no id.';
  };
  return {
    matches: entries.flatMap((entry) => found.get(entry) ?? []),
    foreign: entries.filter((entry) => !found.has(entry)).map((entry) => ({ entry, why: whyForeign(entry) })),
  };
}

/** One success settles an operation. A failure does so only if the log shows every attempt in doubt to have failed. */
function settlements(matches: Match[], calls: SentView[], entries: LogEntry[]): Crosscheck['settles'] {
  const succeeded = new Set(entries.filter(({ status = '' }) => SUCCESS.test(status)).map(({ key }) => key));
  const isOpen = ({ operationStatus, effect, ending }: SentView): boolean =>
    operationStatus === 'unknown' && effect !== 'read' && (ending === 'perhaps-executed' || ending === null);
  const byCall = new Map(matches.map((match) => [match.call, match]));
  return [...Map.groupBy(calls.filter(isOpen), (call) => call.operationId).values()].flatMap(
    (attempts): Crosscheck['settles'] => {
      const seen = attempts.flatMap((call) => byCall.get(call) ?? []);
      const success = seen.find(({ entry }) => SUCCESS.test(entry.status ?? ''));
      if (success) return [{ ...success, outcome: 'succeeded' }];
      const failed =
        seen.length === attempts.length &&
        seen.every(({ entry }) => FAILURE.test(entry.status ?? '') && !(entry.key && succeeded.has(entry.key)));
      return seen.slice(0, 1).map((match) => ({ ...match, outcome: failed ? 'failed' : null }));
    },
  );
}
