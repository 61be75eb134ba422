import type { Operation } from '../../core/state/run.js';

export interface EventRow {
  run_id: string;
  seq: number;
  /** The event as canonical JSON. */
  body: string;
  hash: string;
  mac: string;
}

/** Times are milliseconds since 1970. */
export interface Tables {
  meta: { name: string; value: string };
  events: EventRow;
  content: { run_id: string; digest: string; retention: string; sealed: Buffer };
  keys: { owner: string; purpose: string; key_id: string; wrapped: Buffer };
  people: { id: string; tenant: string; name: string; kind: 'person' | 'service'; mac: string };
  tokens: { id: string; person_id: string; rights: string; created_at: number; mac: string };
  leases: { id: string; expires_at: number };
  presence: { run_id: string; until: number; lost_at: number };
  attendance: {
    id: string;
    run_id: string;
    digest: string;
    occurrence: number;
    step: number;
    request_id: string | null;
    until: number;
  };
  outbox: { id: string; run_id: string; kind: string; payload: string; due_at: number; tries: number };

  /** The heads that the Merkle log does not have yet, its leaves, and its complete subtrees. */
  unsealed: { run_id: string; seq: number };
  leaves: { place: number; run_id: string; seq: number; hash: string };
  nodes: { id: string; hash: string };

  waiters: { queue: string; run_id: string; wake_on: string; since: number; seq: number };
  /** The open calls that others may be waiting for, each with its retry policy as JSON. */
  holders: { call_id: string; run_id: string; operation_id: string; lease_id: string; retry: string };
  texts: { call_id: string; ends_at: number; run_id: string; sealed: Buffer };

  /** Meters, breakers and raised budgets, as JSON. They follow from the events of many runs. */
  shared: { id: string; value: string };

  // Projections. They find things; what they find is then read from the events.
  runs: {
    id: string;
    tenant: string;
    agent: string;
    initiator: string;
    work: string | null;
    launch_key: string | null;
    started_at: number;
    status: string;
    seq: number;
    hash: string;
    summary: string;
    purpose: string | null;
    via: string | null;
    ended_at: number | null;
    /** How many classes of its content are. */
    erased: number;
    paused: number;
  };
  /** A day's sums, which follow the sealed journal. */
  stats: Record<'tenant' | 'day' | 'purpose' | 'agent' | 'tool' | 'model' | 'account', string>;
  run_tags: { tenant: string; tag: string; run_id: string };
  /** Calls, and the requests of `ctx.fetch`. An `id` here is theirs without its prefix, so that all sort by time. */
  calls: {
    id: string;
    tenant: string;
    run_id: string;
    operation_id: string;
    principal: string | null;
    idempotency_key: string | null;
    vendor_request_id: string | null;
  };
  resources: { id: string; resource: string; call_id: string };
  approvals: { id: string; tenant: string; run_id: string; status: string; expires_at: number };
  /** Only a write that has or may have taken place has its fingerprints. The highest `rank` is the one to go by. */
  writes: {
    id: string;
    tenant: string;
    run_id: string;
    status: Operation['status'];
    fingerprint: string | null;
    as_given: string | null;
    rank: number;
  };
}

/** As the name of a lock: waits for every open transaction, and keeps all others out. */
export const EVERYTHING = '*';
