import { sql } from 'kysely';
import { LedgerunError } from '../../core/errors.js';
import type { Database } from './database.js';
import { readMeta, writeMeta } from './meta.js';

/** Each entry takes the store one version up. A released entry never changes. */
const migrations: ((binary: string) => string[])[] = [
  (binary) => [
    `create table events (run_id text not null, seq integer not null, body text not null, hash text not null,
      mac text not null, primary key (run_id, seq))`,
    `create table content (run_id text not null, digest text not null, retention text not null,
      sealed ${binary} not null, primary key (run_id, digest))`,
    `create table keys (owner text not null, purpose text not null, key_id text not null, wrapped ${binary} not null,
      primary key (owner, purpose))`,
    `create table people (id text primary key, tenant text not null, name text not null, kind text not null,
      mac text not null, unique (tenant, name))`,
    `create table tokens (id text primary key, person_id text not null, rights text not null,
      created_at bigint not null, mac text not null)`,
    'create table leases (id text primary key, expires_at bigint not null)',
    'create table presence (run_id text primary key, until bigint not null, lost_at bigint not null)',
    `create table outbox (id text primary key, run_id text not null, kind text not null, payload text not null,
      due_at bigint not null, tries integer not null)`,
    'create index outbox_due on outbox (due_at)',
    `create table waiters (queue text not null, run_id text not null, wake_on text not null, since bigint not null,
      primary key (queue, run_id, wake_on))`,
    'create index waiters_in_order on waiters (queue, since)',
    `create table texts (call_id text not null, ends_at integer not null, run_id text not null,
      sealed ${binary} not null, primary key (call_id, ends_at))`,
    'create table unsealed (run_id text not null, seq integer not null, primary key (run_id, seq))',
    'create table leaves (place bigint primary key, run_id text not null, seq integer not null, hash text not null)',
    'create index leaves_by_run on leaves (run_id, seq)',
    'create table nodes (id text primary key, hash text not null)',
    'create table shared (id text primary key, value text not null)',

    `create table runs (id text primary key, tenant text not null, agent text not null, initiator text not null,
      work text, launch_key text, started_at bigint not null, status text not null, seq integer not null,
      hash text not null, summary text not null, purpose text, via text, ended_at bigint, erased integer not null,
      paused integer not null)`,
    'create index runs_paused on runs (tenant, id) where paused = 1',
    'create index runs_by_end on runs (erased, ended_at) where ended_at is not null',
    'create index runs_by_tenant on runs (tenant, id)',
    'create index runs_by_status on runs (tenant, status, id)',
    'create index runs_by_agent on runs (tenant, agent, id)',
    'create index runs_by_work on runs (tenant, work, id) where work is not null',
    'create unique index runs_by_launch on runs (launch_key) where launch_key is not null',
    `create table run_tags (tenant text not null, tag text not null, run_id text not null,
      primary key (tenant, tag, run_id))`,
    `create table approvals (id text primary key, tenant text not null, run_id text not null, status text not null,
      expires_at bigint not null)`,
    'create index approvals_by_status on approvals (tenant, status, id)',
    'create index approvals_by_run on approvals (run_id, id)',
    `create table writes (id text primary key, tenant text not null, run_id text not null, status text not null,
      fingerprint text, as_given text, rank bigint not null)`,
    'create index writes_by_fingerprint on writes (fingerprint, rank) where fingerprint is not null',
    'create index writes_as_given on writes (as_given, rank) where as_given is not null',
    'create index writes_by_status on writes (tenant, status, id)',
    `create table calls (id text primary key, tenant text not null, run_id text not null, operation_id text not null,
      principal text, idempotency_key text, vendor_request_id text)`,
    'create index calls_by_principal on calls (tenant, principal, id) where principal is not null',
    'create index calls_by_write on calls (operation_id) where idempotency_key is not null',
    'create index calls_by_key on calls (idempotency_key) where idempotency_key is not null',
    'create index calls_by_vendor_id on calls (vendor_request_id) where vendor_request_id is not null',
    `create table stats (tenant text not null, day text not null, purpose text not null, agent text not null,
      tool text not null, model text not null, account text not null, calls bigint not null, failures bigint not null,
      retries bigint not null, unknown bigint not null, unpriced bigint not null, tokens bigint not null,
      usd bigint not null, call_ms bigint not null, waiting_ms bigint not null,
      primary key (tenant, day, purpose, agent, tool, model, account))`,
    'create table resources (id text primary key, resource text not null, call_id text not null)',
    'create index resources_by_id on resources (resource, call_id)',
  ],
  () => [
    'alter table waiters add column seq integer not null default 0',
    `create table holders (call_id text primary key, run_id text not null, operation_id text not null,
      lease_id text not null, retry text not null)`,
    `create table attendance (id text primary key, run_id text not null, digest text not null,
      occurrence integer not null, step integer not null, request_id text, until bigint not null)`,
    'create index attendance_by_run on attendance (run_id)',
  ],
];

export const STORE_VERSION = migrations.length;

/** 0 for an empty store. */
export async function versionOfStore({ sql: db }: Database): Promise<number> {
  const hasMeta = (await db.introspection.getTables()).some(({ name }) => name === 'meta');
  return Number((hasMeta && (await readMeta(db, 'version'))) || 0);
}

/** Brings the store up to date in one transaction, so a crash or a second process finds all of it or none. */
export async function migrate(database: Database): Promise<void> {
  await database.transaction(['migrate'], async ({ sql: transaction }) => {
    await sql`create table if not exists meta (name text primary key, value text not null)`.execute(transaction);
    const version = Number((await readMeta(transaction, 'version')) ?? 0);
    if (version > STORE_VERSION) {
      throw new LedgerunError(
        'setup',
        `${database.name} has store version ${version}, and this ledgerun knows up to ${STORE_VERSION}. ` +
          'Upgrade ledgerun.',
      );
    }
    if (version === STORE_VERSION) return;
    for (const statement of migrations.slice(version).flatMap((migration) => migration(database.binaryType))) {
      await sql.raw(statement).execute(transaction);
    }
    await writeMeta(transaction, 'version', String(STORE_VERSION));
  });
}
