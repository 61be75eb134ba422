import { infoOf } from '../core/arguments.js';
import { raised, withSettings } from '../core/decisions/budget.js';
import type { Agent } from '../core/definitions/agent.js';
import { validate } from '../core/definitions/schema.js';
import { LedgerunError } from '../core/errors.js';
import type { DataOf } from '../core/schemas/events.js';
import type { LaunchRequest } from '../core/schemas/requests.js';
import type { RunView } from '../core/schemas/views.js';
import { definedBy, launchOf } from '../trail/acts/start.js';
import type { Listed } from '../trail/catalog.js';
import { actorOf } from '../trail/identities.js';
import { newId } from '../trail/ids.js';
import type { Transaction } from '../trail/journal/transaction.js';
import { digestOfValue } from '../trail/keys/tenant-keys.js';
import { type Context, requireRole } from './context.js';
import { appendGrant, checkGrants } from './grants.js';
import { getRun, readRunView, snapshot } from './runs.js';

/** Records a run's starting state. The outbox then starts its workflow, also if Temporal is down just now. */
export async function launch(context: Context, request: LaunchRequest, idempotencyKey?: string): Promise<RunView> {
  const { trail, caller } = context;
  const listed = launchable(context, request);
  const defined = definedBy(listed);
  const budget = withSettings(defined.budget, request.budget);
  const higher = raised(defined.budget, budget);
  if (higher.length > 0) requireRole(caller, 'budget', `Raising the agent's ${higher.join(' and ')} budget`);

  const { input, subjects, work = null } = request;
  const values = {
    input,
    definition: listed.definition,
    subjects,
    context: await contextOf(listed.agent, request.context),
  };
  const digest = await trail.tenantKeys.digester(caller.tenant);
  const data: DataOf<'run.started'> = {
    ...defined,
    budget,
    stream: request.stream ?? defined.stream,
    labels: request.labels ?? {},
    subjects: [...new Set(subjects)].map((subject) => digest('subject', subject)),
    purpose: request.purpose ?? null,
    workSuppliedBy: work === null ? null : caller.id,
    ancestors: [],
  };
  if (idempotencyKey !== undefined) {
    const key = digest('launch key', `${caller.id}\n${idempotencyKey}`);
    data.launch = { key, request: digestOfValue(digest, 'launch request', request) };
  }
  const identity = { tenant: caller.tenant, runId: newId('run'), initiator: caller.id, work };
  const grants = await checkGrants(
    context,
    listed,
    request.grants ?? [],
    infoOf({ ...identity, data }, values.context),
  );

  const scope = { runs: [identity.runId], fresh: identity.runId, locks: data.launch && [data.launch.key] };
  const started = await trail.journal.transact(scope, async (transaction) => {
    // The run is there already if this work is done again after a commit whose answer was lost.
    const earlier = transaction.runs.has(identity.runId)
      ? identity.runId
      : await launchedWith(transaction, data.launch);
    if (earlier) return earlier;
    const run = transaction.start(identity, actorOf(caller), data, values);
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

function launchable({ catalog, caller }: Context, { agent, tenant = caller.tenant }: LaunchRequest): Listed {
  const names = catalog.config.agents.map(({ name }) => name);
  if (!names.includes(agent)) {
    throw new LedgerunError(
      'invalid',
      `There is no agent ${JSON.stringify(agent)}. The config has: ${names.join(', ')}.`,
    );
  }
  if (tenant !== caller.tenant) {
    throw new LedgerunError('forbidden', `This token belongs to tenant "${caller.tenant}". Use one of "${tenant}".`);
  }
  return catalog.agents.get(agent) as Listed;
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
