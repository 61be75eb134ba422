import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { allAgents, type Config } from '../../core/definitions/config.js';
import { groupBy } from '../../core/group.js';
import { isRunId } from '../../core/protocol.js';
import { count } from '../../core/text/format.js';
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
  /** A sub-agent's run is on record a moment before its workflow starts, and so is one that the outbox still holds. */
  mayBeStarting: boolean;
}

const DESCRIBED = 200;
const NAMED = 20;
const STARTING_MS = 60_000;
const FAILING_ATTEMPTS = 3;

/** Finds runs that will never move, which from outside look as if they were at work. */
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
        cause: 'The store lacks it, as after a restore. Check the vendors, and terminate its workflow',
      });

    const agents = config && new Set(allAgents(config).map(({ name }) => name));
    for (const { id, agent } of open.filter(({ agent }) => agents?.has(agent) === false))
      stuck.push({ id, cause: `The config has no agent ${agent}. Put it back, or revoke the run` });
    const suspects = open.filter(({ id, isWaiting }) => !(isWaiting && workflows.has(id)));
    for (const run of suspects.slice(0, DESCRIBED)) stuck.push({ id: run.id, cause: await causeOf(run, setting) });
  } finally {
    await sql.destroy();
  }
  for (const [cause, runs] of groupBy(stuck, ({ cause }) => cause)) {
    const ids = runs.slice(0, NAMED).map(({ id }) => id);
    if (cause) found.add('problem', 'runs', `${count(runs.length, 'run')} cannot go on. ${cause}: ${ids.join(' ')}`);
  }
}

async function causeOf({ id, mayBeStarting }: OpenRun, { client, taskQueue }: Setting): Promise<string | undefined> {
  try {
    const { status, taskQueue: own, raw } = await client.workflow.getHandle(id).describe();
    if (status.name !== 'RUNNING') return undefined;
    if (own !== taskQueue) return `Its workflow is on the task queue "${own}". Keep a worker on that one`;
    if ((raw.pendingWorkflowTask?.attempt ?? 0) < FAILING_ATTEMPTS) return undefined;
    return "Its workflow's code keeps failing, as after a change without `patched`. Roll that back; `ledgerun replay` on its history says where";
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    return mayBeStarting ? undefined : 'Temporal has no workflow for it. Check TEMPORAL_ADDRESS, or revoke the run';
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
