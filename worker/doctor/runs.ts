import type { Client } from '@temporalio/client';
import { allAgents, type Config } from '../../core/definitions/config.js';
import { isRunId } from '../../core/protocol.js';
import { count } from '../../core/text/format.js';
import { STARTING_MS, stallOf } from '../../service/temporal/stalls.js';
import { openDatabase, type Sql, slices } from '../../trail/store/database.js';
import type { TrailLocation } from '../../trail/trail.js';
import type { Diagnoses } from './diagnoses.js';

interface Setting {
  store: TrailLocation;
  config: Config | undefined;
  client: Client;
  taskQueue: string;
}

interface OpenRun {
  id: string;
  agent: string;
  isWaiting: boolean;
  mayBeStarting: boolean;
}

const DESCRIBED = 200;
const NAMED = 20;

/** Finds the runs that have stalled, or will when they wake. */
export async function checkRuns(found: Diagnoses, setting: Setting): Promise<void> {
  const { store, config, client, taskQueue } = setting;
  const { sql } = await openDatabase(store.database);
  const stuck: { id: string; cause: string | undefined }[] = [];
  try {
    const open = await openRuns(sql);
    const query = `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = "Running"`;
    const workflows = new Set<string>();
    for await (const { workflowId } of client.workflow.list({ query }))
      if (isRunId(workflowId)) workflows.add(workflowId);
    for (const id of await unknownAmong(sql, [...workflows]))
      stuck.push({
        id,
        cause: 'The store lacks it, as after a restore. Check the vendors, and terminate its workflow.',
      });

    const agents = config && new Set(allAgents(config).map(({ name }) => name));
    for (const { id, agent } of open.filter(({ agent }) => agents?.has(agent) === false))
      stuck.push({ id, cause: `The config has no agent ${agent}. Put it back, or revoke the run.` });
    const suspects = open.filter(({ id, isWaiting }) => !(isWaiting && workflows.has(id)));
    for (const { id, mayBeStarting } of suspects.slice(0, DESCRIBED))
      stuck.push({ id, cause: await stallOf(setting, id, mayBeStarting) });
  } finally {
    await sql.destroy();
  }
  for (const [cause, runs] of Map.groupBy(stuck, ({ cause }) => cause)) {
    const ids = runs.slice(0, NAMED).map(({ id }) => id);
    if (cause) found.add('problem', 'runs', `${count(runs.length, 'run')} cannot go on. ${cause} ${ids.join(' ')}`);
  }
}

async function openRuns(sql: Sql): Promise<OpenRun[]> {
  const runs = await sql
    .selectFrom('runs')
    .select(['id', 'agent', 'status', 'started_at'])
    .where('status', 'in', ['running', 'waiting'])
    .orderBy('id')
    .execute();
  const starts = await sql.selectFrom('outbox').select('run_id').where('kind', '=', 'start').execute();
  const starting = new Set(starts.map(({ run_id }) => run_id));
  return runs.map(({ id, agent, status, started_at }) => ({
    id,
    agent,
    isWaiting: status === 'waiting',
    mayBeStarting: starting.has(id) || (status !== 'waiting' && started_at > Date.now() - STARTING_MS),
  }));
}

async function unknownAmong(sql: Sql, ids: string[]): Promise<string[]> {
  const unknown = new Set(ids);
  for (const some of slices(ids))
    for (const { id } of await sql.selectFrom('runs').select('id').where('id', 'in', some).execute())
      unknown.delete(id);
  return [...unknown];
}
