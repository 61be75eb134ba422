import { raised, TENANT, withSettings } from '../../core/decisions/budget.js';
import type { Agent } from '../../core/definitions/agent.js';
import { LedgerunError } from '../../core/errors.js';
import { contextFor, infoOf } from '../../core/run-info.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { AgentMessage } from '../../core/schemas/fields.js';
import type { LaunchRequest } from '../../core/schemas/requests.js';
import type { RunView } from '../../core/schemas/views.js';
import { type Marked, markedIn } from '../../core/text/marks.js';
import { definedBy, inheritedFrom, launchOf, plannedTasks } from '../../trail/acts/start.js';
import type { Listed } from '../../trail/catalog.js';
import { actorOf } from '../../trail/identities.js';
import { newId, withoutPrefix } from '../../trail/ids.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import { digestOfValue } from '../../trail/keys/tenant-keys.js';
import { type Context, requireOpen, requireRole } from '../context.js';
import { appendGrant, checkGrants } from './grants.js';
import { getRun, readRunView, snapshot } from './views.js';

interface Extras {
  idempotencyKey?: string;
  traceparent?: string;
  played?: { facts: NonNullable<DataOf<'run.started'>['playback']>; playback: object; marked?: Marked[] };
  process?: { facts: NonNullable<DataOf<'run.started'>['process']>; described: object };
}

/** Records a run's starting state. The outbox then starts its workflow, also if Temporal is down just now. */
export async function launch(
  context: Context,
  request: LaunchRequest,
  extras: Pick<Extras, 'idempotencyKey' | 'traceparent'> = {},
): Promise<RunView> {
  if (extras.idempotencyKey === '')
    throw new LedgerunError('invalid', 'The Idempotency-Key is empty. Give a key, or leave the header out.');
  return startRun(context, launchable(context, request), request, extras);
}

export async function startRun(
  context: Context,
  listed: Listed,
  request: LaunchRequest,
  extras: Extras,
): Promise<RunView> {
  const { trail, caller, parent } = context;
  const { data, values } = await startingState(context, listed, request, extras);
  const identity = {
    tenant: caller.tenant,
    runId: newId('run'),
    initiator: caller.id,
    work: parent ? parent.work : (request.work ?? null),
  };
  const grants = await checkGrants(
    context,
    listed,
    request.grants ?? [],
    infoOf({ ...identity, data }, values.context),
  );
  // First, so that no run of a process is left that nobody would end.
  if (data.process) await trail.presence.begin(identity.runId);

  const scope = {
    runs: [identity.runId, ...data.ancestors],
    fresh: identity.runId,
    locks: data.launch && [data.launch.key],
  };
  const started = await trail.journal.transact(scope, async (transaction) => {
    // The run is there already if this work is done again after a commit whose answer was lost.
    const earlier = transaction.runs.has(identity.runId)
      ? identity.runId
      : await launchedWith(transaction, data.launch);
    if (earlier) return earlier;
    const message = parent && adopt(transaction.run(parent.runId), identity.runId, data.agent, request.input);
    const run = transaction.start(identity, actorOf(caller), { ...data, message }, values);
    run.mark([
      ...(extras.played?.marked ?? []),
      ...markedIn(listed.agent.context, JSON.stringify(values.context ?? null)),
      ...grants.flatMap(({ tool, json = '' }) => markedIn(tool.input, json)),
    ]);
    for (const grant of grants) appendGrant(run, caller, grant);
    run.enqueue({ kind: 'start', ...launchOf(run.state) });
    return snapshot(run.state);
  });
  if (typeof started !== 'string') return readRunView(context, started);

  if ((await trail.journal.read(started, (run) => run.start.data.launch?.request)) !== data.launch?.request) {
    throw new LedgerunError('key_reused', `This Idempotency-Key launched ${started} with another body. Use a new key.`);
  }
  return getRun(context, started);
}

async function startingState(
  { trail, caller, parent }: Context,
  listed: Listed,
  request: LaunchRequest,
  { idempotencyKey, process, played, traceparent }: Extras,
) {
  const { input, subjects, tasks = listed.agent.tasks } = request;
  const { purposes } = caller;
  const purpose = request.purpose ?? (purposes?.length === 1 ? purposes[0] : undefined) ?? null;
  if (purposes && !purposes.includes(purpose ?? ''))
    throw new LedgerunError(
      'forbidden',
      `This token is bound to purposes. Give one of them as \`purpose\`: ${purposes.join(', ')}.`,
    );
  const defined = definedBy(listed);
  const budget = withSettings(defined.budget, request.budget);
  const higher = raised(defined.budget, budget);
  if (higher.length > 0) requireRole(caller, 'budget', `Raising the agent's ${higher.join(' and ')} budget`);

  const inherited = (name: 'context' | 'subjects'): Promise<unknown> =>
    trail.content.readOptional(parent?.runId ?? '', parent?.content[name]);
  const values = {
    input,
    definition: listed.definition,
    subjects: parent ? await inherited('subjects') : subjects,
    context: await contextOf(listed.agent, parent ? await inherited('context') : request.context),
    process: process?.described,
    playback: played?.playback,
    tasks,
  };
  const digest = await trail.tenantKeys.digester(caller.tenant);
  const data: DataOf<'run.started'> = {
    ...defined,
    budget,
    stream: request.stream ?? defined.stream,
    labels: request.labels ?? {},
    subjects: [...new Set(subjects)].map((subject) => digest('subject', subject)),
    purpose,
    workSuppliedBy: request.work === undefined ? null : caller.id,
    ancestors: [],
    process: process?.facts,
    playback: played?.facts,
    // The standard says to ignore one that is not valid.
    traceparent: traceparent?.match(/^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/)?.[0],
    tasks: plannedTasks(digest, tasks),
    critical: defined.critical ?? parent?.data.critical,
    ...(parent && inheritedFrom(parent)),
  };
  if (idempotencyKey !== undefined) {
    const key = digest('launch key', `${caller.id}\n${idempotencyKey}`);
    data.launch = { key, request: digestOfValue(digest, 'launch request', request) };
  }
  return { data, values };
}

/** A process that launches another is its parent: it pays for it, and takes it along when it ends. */
function adopt(parent: RunWriter, childId: string, agent: string, input: unknown): AgentMessage {
  const { id, start, operations, pause } = parent.state;
  requireOpen(parent.state);
  // The gate goes by a run's own pause, so a new child would be a way around it. Its tenant's budget binds it anyway.
  if (pause && !(pause.type === 'budget.reached' && pause.data.owner === TENANT))
    throw new LedgerunError('conflict', `${id} is paused, so it launches nothing. A person can: ledgerun resume ${id}`);
  const operationId = `op_${withoutPrefix(childId).toLowerCase()}`;
  const message: AgentMessage = {
    sender: { runId: id, agent: start.data.agent },
    receiver: { runId: childId, agent },
    task: operationId,
    trust: 'untrusted',
  };
  const facts = { operationId, step: String(operations.size + 1), kind: 'agent', name: agent, effect: 'read' } as const;
  parent.append(
    'child.started',
    { ...facts, childId, message },
    { input: parent.store(input) },
    { kind: 'agent', id: start.data.agent },
  );
  return message;
}

function launchable({ catalog }: Context, { agent }: LaunchRequest): Listed {
  const names = catalog.config.agents.map(({ name }) => name);
  if (!names.includes(agent)) {
    throw new LedgerunError(
      'invalid',
      `There is no agent ${JSON.stringify(agent)}. The config has: ${names.join(', ')}.`,
    );
  }
  const listed = catalog.agents.get(agent) as Listed;
  if (!listed.agent.external) return listed;
  throw new LedgerunError(
    'invalid',
    `Agent ${agent} is a process. Launch it with: ledgerun exec --agent ${agent} -- COMMAND`,
  );
}

async function launchedWith(
  transaction: Transaction,
  launch: { key: string } | undefined,
): Promise<string | undefined> {
  if (!launch) return undefined;
  const sql = await transaction.query();
  return (await sql.selectFrom('runs').select('id').where('launch_key', '=', launch.key).executeTakeFirst())?.id;
}

async function contextOf(agent: Agent, given: unknown): Promise<unknown> {
  const result = await contextFor(agent, given);
  if ('value' in result) return result.value;
  throw new LedgerunError('invalid', `The \`context\` does not fit agent "${agent.name}". ${result.problem}`);
}
