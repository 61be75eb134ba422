import { setTimeout } from 'node:timers/promises';
import { type Credential, modelApiOf } from '../../core/definitions/credential.js';
import { LedgerunError } from '../../core/errors.js';
import { openGaps } from '../../core/evidence/gaps.js';
import { limits } from '../../core/limits.js';
import { WAKE_ON_END } from '../../core/protocol.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { ExitRequest, ProcessRequest, ProcessSetup, ProcessStart } from '../../core/schemas/gateway.js';
import type { RunView } from '../../core/schemas/views.js';
import { inDoubt, type RunState } from '../../core/state/run.js';
import { BARE_PROCESS, type Listed } from '../../trail/catalog.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import { type Context, hasLaunched, readRun, type Service } from '../context.js';
import { startRun } from '../runs/launch.js';
import { changeRun, getRun } from '../runs/views.js';
import { mintRunToken } from './run-token.js';

const HEARTBEAT_MS = 2000;
const PROVIDER_VARIABLES = {
  openai: { url: 'OPENAI_BASE_URL', token: 'OPENAI_API_KEY', path: '/v1' },
  anthropic: { url: 'ANTHROPIC_BASE_URL', token: 'ANTHROPIC_API_KEY', path: '' },
};

export async function processSetup(context: Context, agent: string | undefined): Promise<ProcessSetup> {
  const { catalog, privatePaths, parent } = context;
  const sources = catalog.credentials.map(({ secret }) => secret);
  return {
    agent: externalAgent(context, agent).agent.name,
    secrets: sources.flatMap((source) => ('env' in source ? [source.env] : [])),
    hidden: parent ? [] : privatePaths.hidden,
    readOnly: parent ? [] : privatePaths.readOnly,
    nested: parent !== undefined,
  };
}

/** Records a process that is started but held, and gives what it needs to go on. */
export async function launchProcess(context: Context, { process, ...request }: ProcessRequest): Promise<ProcessStart> {
  const { trail, parent } = context;
  const listed = externalAgent(context, request.agent);
  const { pid, sha256, confined, args, ...described } = process;
  if (
    parent &&
    (request.grants?.length || (request.work ?? parent.work) !== parent.work || request.context !== undefined)
  )
    throw new LedgerunError(
      'forbidden',
      "A process inherits its parent's work and context, and can grant nothing. Leave those out.",
    );
  if (parent && parent.data.ancestors.length >= limits.agentDepth)
    throw new LedgerunError('invalid', `Processes nest at most ${limits.agentDepth} deep.`);
  // A process shares its parent's sandbox, whatever it says.
  const facts = { pid, sha256, confined: parent?.data.process?.confined ?? confined };
  const input = context.scrub([described.executable, ...args].join(' '));
  const run = await startRun(
    context,
    listed,
    { ...request, agent: listed.agent.name, input },
    { process: { facts, described } },
  );

  const tokens: ProcessStart['tokens'] = {
    LEDGERUN_RUN_ID: run.id,
    LEDGERUN_TOKEN: mintRunToken(trail.keyring, { runId: run.id }),
  };
  const paths: ProcessStart['paths'] = { LEDGERUN_URL: '', LEDGERUN_MCP_URL: '/mcp' };
  for (const credential of listed.agent.credentials ?? []) {
    const variables = variablesOf(credential);
    for (const name of variables.tokens)
      tokens[name] = mintRunToken(trail.keyring, { runId: run.id, credential: credential.name });
    for (const [name, path] of variables.urls) paths[name] = `/gateway/${credential.name}${path}`;
  }
  return { run, tokens, paths };
}

/** Is held open, so that a launcher's death shows at once. */
export async function heartbeat(context: Context, runId: string, hungUp: AbortSignal): Promise<RunView> {
  const { presence } = context.trail;
  await readRun(context, runId, (run) => requireLauncher(context, run));
  await presence.renew(runId);
  // For a varying time, so that a launcher's two heartbeats do not fall into step.
  await setTimeout(HEARTBEAT_MS * (0.75 + Math.random() / 2), undefined, { signal: hungUp }).catch(() => {});
  if (hungUp.aborted && !context.closing.aborted) await presence.hangUp(runId);
  return getRun(context, runId);
}

export async function exitProcess(context: Context, runId: string, exit: ExitRequest): Promise<RunView> {
  const view = await changeRun(context, runId, (run, transaction) => {
    requireLauncher(context, run.state);
    appendExit(transaction, run, exit);
  });
  await context.trail.presence.end(runId);
  return view;
}

/** Ends the runs whose launcher went without a word. */
export async function endLostProcesses({ trail }: Pick<Service, 'trail'>): Promise<void> {
  for (const runId of await trail.presence.lost()) {
    await trail.journal.transact({ runs: [runId] }, (transaction) => {
      const known = transaction.runs.get(runId);
      if (known && !(known instanceof Error))
        appendExit(transaction, transaction.run(runId), { code: null, signal: null });
    });
    await trail.presence.end(runId);
  }
}

function appendExit(transaction: Transaction, run: RunWriter, exit: DataOf<'process.exited'>): void {
  if (run.state.exit) return;
  run.append('process.exited', exit, {});
  if (!run.state.end) {
    const failure = failureOf(run.state, exit);
    if (failure) run.append('run.failed', {}, { error: run.store(`The process ${failure}.`) });
    else run.append('run.completed', {}, {});
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_END } });
  }
  const { message } = run.state.start.data;
  if (!message) return;
  const reply = { ...message, sender: message.receiver, receiver: message.sender };
  const data = {
    operationId: message.task,
    childId: run.state.id,
    status: run.state.end?.status ?? 'failed',
    message: reply,
  };
  transaction.run(message.sender.runId).append('child.finished', data, {});
}

/** Nothing is left to wait for a person, so what would hold another run back fails this one. */
function failureOf(run: RunState, { code, signal }: DataOf<'process.exited'>): string | undefined {
  const how = signal ? `was ended by ${signal}` : code === null ? 'lost its launcher' : `exited with ${code}`;
  if (run.pause?.type === 'run.restored') return `${how}, and nobody has looked at what it did after the backup`;
  if (code !== 0) return how;
  const gaps = run.start.data.critical ? gapsAtExit(run) : 0;
  return gaps > 0 ? `is critical, and exited over ${gaps} open gaps` : undefined;
}

/** A write that is out or in doubt becomes a gap with the run's end. */
function gapsAtExit(run: RunState): number {
  const undecided = [...run.unresolved].filter(
    (operation) => operation.status === 'calling' || (operation.status === 'retrying' && inDoubt(operation)),
  );
  return openGaps(run).length + undecided.filter(({ effect }) => effect !== 'read').length;
}

function requireLauncher({ caller, parent }: Context, { id, start }: RunState): void {
  if (start.data.process && hasLaunched(caller, { start }) && start.data.ancestors[0] === parent?.runId) return;
  throw new LedgerunError('forbidden', `Only the launcher of the process of ${id} can speak for it.`);
}

function externalAgent({ catalog, parent }: Context, name: string | undefined): Listed {
  const own = parent && catalog.agents.get(parent.data.agent)?.agent;
  const external = own ? [own, ...(own.agents ?? [])] : catalog.config.agents.filter((agent) => agent.external);
  const names = (external.length > 0 ? external : [BARE_PROCESS]).map((agent) => agent.name);
  const chosen = name ?? (own || names.length === 1 ? names[0] : undefined);
  if (chosen !== undefined && names.includes(chosen)) return catalog.agents.get(chosen) as Listed;
  const fix =
    external.length > 0
      ? `Choose one with --agent: ${names.join(', ')}.`
      : 'Add defineAgent({ name, external: true, credentials }) to the config.';
  throw new LedgerunError(
    'invalid',
    `${name ? `There is no external agent ${JSON.stringify(name)}.` : 'There are several external agents.'} ${fix}`,
  );
}

/** An SDK that reads its key from the secret's own variable finds the token there. */
function variablesOf(credential: Credential): { tokens: string[]; urls: [name: string, path: string][] } {
  const { name, env, secret } = credential;
  const suffix = name.toUpperCase().replaceAll('-', '_');
  const api = modelApiOf(credential);
  const usual = api && PROVIDER_VARIABLES[api];
  const [url, token] = [
    env?.url ?? usual?.url,
    env?.token ?? usual?.token ?? ('env' in secret ? secret.env : undefined),
  ];
  return {
    tokens: [`LEDGERUN_TOKEN_${suffix}`, ...(token ? [token] : [])],
    urls: [[`LEDGERUN_URL_${suffix}`, ''], ...(url ? [[url, usual?.path ?? ''] as [string, string]] : [])],
  };
}
