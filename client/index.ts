import { LedgerunError } from '../core/errors.js';
import type { AdminPage } from '../core/schemas/admin-events.js';
import type {
  CallPage,
  CallsQuery,
  CredentialPage,
  ExitRequest,
  LockRequest,
  ProcessRequest,
  ProcessSetup,
  ProcessStart,
  WhoPage,
  WhoQuery,
} from '../core/schemas/gateway.js';
import type { ForkRequest, Stats, StatsQuery, StatusView, Timeline } from '../core/schemas/overview.js';
import type { Moment, RunDiff } from '../core/schemas/replay.js';
import type { Report } from '../core/schemas/report.js';
import type {
  ApprovalsQuery,
  ApproveRequest,
  DenyRequest,
  EventsQuery,
  ExceptionRequest,
  LaunchRequest,
  OperationsQuery,
  ResumeRequest,
  RevocationRequest,
  RunsQuery,
  SettleRequest,
  SignOffRequest,
  UndoRequest,
  WritesQuery,
} from '../core/schemas/requests.js';
import type {
  CheckpointView,
  Erasure,
  ErasureRequest,
  Holdings,
  Verification,
  VerifyRequest,
} from '../core/schemas/trust.js';
import type {
  ApprovalPage,
  ApprovalView,
  EventPage,
  EventView,
  OperationPage,
  OperationView,
  Revocation,
  RunPage,
  RunView,
  StreamItem,
} from '../core/schemas/views.js';
import { type FollowOptions, follow, type WaitOptions, wait } from './follow.js';
import { type Call, type ClientOptions, jsonOf, request } from './http.js';

export type {
  ApprovalView,
  EventView,
  OperationView,
  RunSummary,
  RunView,
  StreamItem,
} from '../core/schemas/views.js';
export {
  type ClientOptions,
  type FollowOptions,
  type LaunchRequest,
  LedgerunError,
  type Report,
  type Verification,
  type WaitOptions,
};

export interface Client {
  runs: {
    launch(request: LaunchRequest, options?: { idempotencyKey?: string; traceparent?: string }): Promise<RunView>;
    get(id: string): Promise<RunView>;
    list(query?: Partial<RunsQuery>): Promise<RunPage>;
    /** Resolves when `until` holds, or else when the run has ended. */
    wait(id: string, options?: WaitOptions): Promise<RunView>;
    follow(id: string, options?: FollowOptions): AsyncGenerator<EventView>;
    /** The events, and between them the text of the run's models. After a `reset`, drop that call's text. */
    stream(id: string, options?: FollowOptions): AsyncGenerator<StreamItem>;
    events(id: string, query?: Partial<EventsQuery>): Promise<EventPage>;
    operations(id: string, query?: Partial<OperationsQuery>): Promise<OperationPage>;
    timeline(id: string): Promise<Timeline>;
    /** The run as it was at a step. */
    moment(id: string, step: string): Promise<Moment>;
    diff(id: string, other: string): Promise<RunDiff>;
    /** On the deployed config, with recorded tools. */
    fork(id: string, request: ForkRequest): Promise<RunView>;
    content(id: string, ref: { digest: string }): Promise<unknown>;
    send(id: string, text: string): Promise<RunView>;
    close(id: string): Promise<RunView>;
    revoke(id: string, request?: { reason?: string }): Promise<RunView>;
    revokeAll(request: RevocationRequest): Promise<Revocation>;
    /** With `artifact`, only what that version came from. */
    report(id: string, query?: { artifact?: string }): Promise<Report>;
    /** PROV-JSON. */
    provenance(id: string, query?: { artifact?: string }): Promise<object>;
    except(id: string, request: ExceptionRequest): Promise<RunView>;
    signOff(id: string, request: SignOffRequest): Promise<RunView>;
    /** Gives the new run, which waits for the approval of its plan. */
    undo(id: string, request?: UndoRequest): Promise<RunView>;
    /** JSON Lines. `since` are the sizes of earlier checkpoints. */
    export(id: string, query?: { content?: boolean; since?: number[] }): Promise<ReadableStream<Uint8Array>>;
    keep(id: string, keep?: boolean): Promise<RunView>;
    resume(id: string, request?: ResumeRequest): Promise<RunView>;
  };
  approvals: {
    list(query?: Partial<ApprovalsQuery>): Promise<ApprovalPage>;
    get(id: string): Promise<ApprovalView>;
    approve(id: string, request: ApproveRequest): Promise<ApprovalView>;
    deny(id: string, request?: DenyRequest): Promise<ApprovalView>;
    withdraw(id: string, request?: DenyRequest): Promise<ApprovalView>;
  };
  writes: {
    list(query?: Partial<WritesQuery>): Promise<OperationPage>;
    settle(operationId: string, request: SettleRequest): Promise<OperationView>;
  };
  credentials: {
    list(): Promise<CredentialPage>;
    lock(request: LockRequest): Promise<CredentialPage>;
    unlock(request: LockRequest): Promise<CredentialPage>;
  };
  /** What `ledgerun exec` is made of, for a launcher of your own. */
  processes: {
    setup(query?: { agent?: string }): Promise<ProcessSetup>;
    launch(request: ProcessRequest): Promise<ProcessStart>;
    /** Call it again as soon as it returns. The token works only meanwhile. */
    heartbeat(runId: string, signal?: AbortSignal): Promise<RunView>;
    exit(runId: string, request: ExitRequest): Promise<RunView>;
  };
  who(id: string, query?: Partial<Omit<WhoQuery, 'id'>>): Promise<WhoPage>;
  calls(query?: Partial<CallsQuery>): Promise<CallPage>;
  verify(request?: VerifyRequest): Promise<Verification>;
  status(): Promise<StatusView>;
  stats(query?: StatsQuery): Promise<Stats>;
  checkpoint(): Promise<CheckpointView>;
  /** The tenant's own chain. */
  tenantEvents(query?: Partial<EventsQuery>): Promise<AdminPage>;
  holdings(subject: string): Promise<Holdings>;
  erase(request: ErasureRequest): Promise<Erasure>;
}

export function createClient(options: ClientOptions): Client {
  if (!/^https?:\/\//i.test(options.url ?? '') || !options.token) {
    throw new LedgerunError('invalid', "A client needs a `url` such as 'http://127.0.0.1:7700', and a `token`.");
  }
  const json = <T>(path: string, call?: Call): Promise<T> => jsonOf(options, path, call);
  const get = <T>(path: string, query?: object): Promise<T> => json(path, { query });
  const post = <T>(path: string, body: object = {}): Promise<T> => json(path, { body });

  const runs: Client['runs'] = {
    launch: (body, { idempotencyKey, traceparent } = {}) =>
      json('/runs', { body, headers: { 'idempotency-key': idempotencyKey, traceparent } }),
    timeline: (id) => get(at`/runs/${id}/timeline`),
    moment: (id, step) => get(at`/runs/${id}/moment`, { step }),
    diff: (id, other) => get(at`/runs/${id}/diff`, { with: other }),
    fork: (id, body) => post(at`/runs/${id}/forks`, body),
    get: (id) => get(at`/runs/${id}`),
    list: (query) => get('/runs', query),
    wait: async (id, waitOptions = {}) => wait(options, at`/runs/${id}`, waitOptions),
    follow: (id, followOptions = {}) =>
      follow(options, at`/runs/${id}`, followOptions, false) as AsyncGenerator<EventView>,
    stream: (id, followOptions = {}) => follow(options, at`/runs/${id}`, followOptions, true),
    events: (id, query) => get(at`/runs/${id}/events`, query),
    operations: (id, query) => get(at`/runs/${id}/operations`, query),
    content: (id, { digest }) => get(at`/runs/${id}/content/${digest}`),
    send: (id, text) => post(at`/runs/${id}/messages`, { text }),
    close: (id) => post(at`/runs/${id}/close`),
    revoke: (id, body) => post(at`/runs/${id}/revoke`, body),
    revokeAll: (body) => post('/revocations', body),
    report: (id, query) => get(at`/runs/${id}/report`, query),
    provenance: (id, query) => get(at`/runs/${id}/provenance`, query),
    except: (id, body) => post(at`/runs/${id}/exceptions`, body),
    signOff: (id, body) => post(at`/runs/${id}/signoffs`, body),
    undo: (id, body) => post(at`/runs/${id}/undo`, body),
    export: async (id, { content, since } = {}) =>
      (await request(options, at`/runs/${id}/export`, { query: { content, since: since?.join() } }))
        .body as ReadableStream<Uint8Array>,
    keep: (id, keep = true) => post(at`/runs/${id}/keep`, { keep }),
    resume: (id, body) => post(at`/runs/${id}/resume`, body),
  };
  return {
    runs,
    approvals: {
      list: (query) => get('/approvals', query),
      get: (id) => get(at`/approvals/${id}`),
      approve: (id, body) => post(at`/approvals/${id}/approve`, body),
      deny: (id, body) => post(at`/approvals/${id}/deny`, body),
      withdraw: (id, body) => post(at`/approvals/${id}/withdraw`, body),
    },
    writes: {
      list: (query) => get('/writes', query),
      settle: (id, body) => post(at`/operations/${id}/settle`, body),
    },
    credentials: {
      list: () => get('/credentials'),
      lock: (body) => post('/credentials/lock', body),
      unlock: (body) => post('/credentials/unlock', body),
    },
    processes: {
      setup: (query) => get('/processes/setup', query),
      launch: (body) => post('/processes', body),
      heartbeat: (id, signal) => json(at`/runs/${id}/heartbeat`, { body: {}, signal }),
      exit: (id, body) => post(at`/runs/${id}/exit`, body),
    },
    who: (id, query) => get('/who', { ...query, id }),
    calls: (query) => get('/calls', query),
    verify: (body) => post('/verification', body),
    status: () => get('/status'),
    stats: (query) => get('/stats', query),
    checkpoint: () => get('/checkpoint'),
    tenantEvents: (query) => get('/tenant/events', query),
    holdings: (subject) => get('/holdings', { subject }),
    erase: (body) => post('/erasures', body),
  };
}

/** A path in which each id stays one segment. */
function at(parts: TemplateStringsArray, ...ids: string[]): string {
  for (const id of ids) {
    if (!/^\w+$/.test(id ?? ''))
      throw new LedgerunError('not_found', `${JSON.stringify(id)} is not an id. Ids look like run_01J….`);
  }
  return String.raw(parts, ...ids);
}
