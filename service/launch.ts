import { defaultBudget, withSettings } from '../core/decisions/budget.js';
import type { Agent } from '../core/definitions/agent.js';
import { validate } from '../core/definitions/schema.js';
import { toMs } from '../core/duration.js';
import { LedgerunError } from '../core/errors.js';
import type { DataOf } from '../core/schemas/events.js';
import type { LaunchRequest } from '../core/schemas/requests.js';
import type { RunView } from '../core/schemas/views.js';
import { actorOf } from '../trail/identities.js';
import { newId } from '../trail/ids.js';
import type { Transaction } from '../trail/journal/transaction.js';
import type { Context } from './context.js';
import { getRun, readRunView, snapshot } from './runs.js';

const DEFAULT_IDLE_TIMEOUT = '24h';

/** Records a run's starting state. The outbox then starts its workflow, also if Temporal is down just now. */
export async function launch(context: Context, request: LaunchRequest, idempotencyKey?: string): Promise<RunView> {
  const { trail, catalog, caller } = context;
  const listed = catalog.get(request.agent);
  if (!listed) {
    const names = [...catalog.keys()].join(', ');
    throw new LedgerunError('invalid', `There is no agent ${JSON.stringify(request.agent)}. The config has: ${names}.`);
  }
  if (request.tenant !== undefined && request.tenant !== caller.tenant) {
    throw new LedgerunError(
      'forbidden',
      `This token belongs to tenant "${caller.tenant}". Use one of "${request.tenant}".`,
    );
  }
  const { agent, definition, versions, tools } = listed;
  const { input, subjects, work = null } = request;
  const values = { input, definition, subjects, context: await contextOf(agent, request.context) };
  const digest = await trail.tenantKeys.digester(caller.tenant);
  const data: DataOf<'run.started'> = {
    agent: agent.name,
    versions,
    tools,
    budget: withSettings(withSettings(defaultBudget, agent.budget), request.budget),
    labels: request.labels ?? {},
    subjects: [...new Set(subjects)].map((subject) => digest('subject', subject)),
    purpose: request.purpose ?? null,
    workSuppliedBy: work === null ? null : caller.id,
    idleTimeoutMs: agent.conversation ? toMs(agent.idleTimeout ?? DEFAULT_IDLE_TIMEOUT) : null,
  };
  if (idempotencyKey !== undefined) {
    const key = digest('launch key', `${caller.id}\n${idempotencyKey}`);
    data.launch = { key, request: digest('launch request', JSON.stringify(request, sortedKeys)) };
  }

  const identity = { tenant: caller.tenant, runId: newId('run'), initiator: caller.id, work };
  const scope = { runs: [identity.runId], locks: data.launch && [data.launch.key] };
  const started = await trail.journal.transact(scope, async (transaction) => {
    // The run is there already if this work is done again after a commit whose answer was lost.
    const earlier = transaction.runs.has(identity.runId)
      ? identity.runId
      : await launchedWith(transaction, data.launch);
    if (earlier) return earlier;
    const run = transaction.start(identity, actorOf(caller), data, values);
    run.enqueue({ kind: 'start', at: run.head, conversation: agent.conversation === true });
    return snapshot(run.state);
  });
  if (typeof started !== 'string') return readRunView(context, started);

  if ((await trail.journal.read(started, (run) => run.start.data.launch?.request)) !== data.launch?.request) {
    throw new LedgerunError('key_reused', `This Idempotency-Key launched ${started} with another body. Use a new key.`);
  }
  return getRun(context, started);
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
  if (!agent.context) return given;
  const result = await validate(agent.context, given ?? {});
  if ('value' in result) return result.value;
  throw new LedgerunError('invalid', `The \`context\` does not fit agent "${agent.name}". ${result.problem}`);
}

/** Canonical JSON would do, but it refuses the lone surrogates that people's text can hold. */
function sortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
