import type {
  NamedActor,
  OperationView,
  ProcessView,
  RunSummary,
  RunView,
  Spending,
} from '../../core/schemas/views.js';
import { byStep, formatMs, formatTokens, formatUsd } from '../../core/text/format.js';
import { assignments, brief, count, dim, fields, paint, safe, safeLines, status, table } from './text.js';

type CallView = OperationView['calls'][number];

const EXCERPT_WIDTH = 90;

export function runStatus({ status: word, waitingFor }: RunSummary): string {
  return status(word) + (waitingFor.length > 0 ? ` for ${waitingFor.join(', ')}` : '');
}

export function runTable(runs: RunSummary[]): string {
  const rows = runs.map((run) => [
    run.id,
    run.agent + (run.parentId ? dim(' (sub-agent)') : ''),
    runStatus(run) + (run.endedAt && run.unsettled.length > 0 ? paint('yellow', ', unsettled') : ''),
    safe(run.work ?? ''),
    String(run.usage.steps),
    `${formatMs(Math.max(0, Date.now() - Date.parse(run.startedAt)))} ago`,
  ]);
  return table([['RUN', 'AGENT', 'STATUS', 'WORK', 'STEPS', 'STARTED'].map(dim), ...rows]);
}

export function processLine(
  { pid, executable, sha256, signer, cwd, host, confined, startedAt }: ProcessView,
  withAge = false,
): string {
  const age = withAge ? `, started ${formatMs(Math.max(0, Date.now() - Date.parse(startedAt)))} ago` : '';
  const what = `${executable} (sha256 ${sha256.slice(0, 12)}${signer ? `, signed by ${signer}` : ''}), pid ${pid} on ${host}, in ${cwd}${age}`;
  return (confined ? '' : paint('red', 'UNCONFINED, so it can read secrets and approve itself: ')) + safe(what);
}

export function nameOf({ name, viaName }: NamedActor): string {
  return safe(viaName ? `${name} (through ${viaName})` : name);
}

export function retentionLine({ retention, endedAt }: Pick<RunView, 'retention' | 'endedAt'>): string {
  const of = (name: 'transcript' | 'evidence'): string => {
    const { erasedAt, expiresAt } = retention[name];
    return erasedAt
      ? paint('yellow', `${name} erased at ${erasedAt}`)
      : `${name} ${expiresAt ? `until ${expiresAt.slice(0, 10)}` : 'stays'}`;
  };
  return endedAt || retention.kept
    ? `${retention.kept ? 'kept: ' : ''}${of('transcript')}, ${of('evidence')}`
    : 'stays while it runs';
}

export function answerText(output: unknown): string {
  return safeLines(typeof output === 'string' ? output : JSON.stringify(output, null, 2));
}

/** A run with its operations, and the same for each of its sub-agents. */
export interface RunTree extends RunView {
  operations: OperationView[];
  children: RunTree[];
}

export function spending({ steps, tokens, usd, timeMs, unpriced }: Spending, budget: Partial<Spending> = {}): string {
  const of = (limit: number | undefined, format: (value: number) => string = String): string =>
    limit === undefined ? '' : ` of ${format(limit)}`;
  return `${steps}${of(budget.steps)} steps, ${tokens} tokens, ${formatUsd(usd)}${of(budget.usd, formatUsd)}${unpriced ? paint('yellow', ` and ${count(unpriced, 'call')} without a price`) : ''}, ${formatMs(timeMs)}${of(budget.timeMs, formatMs)}`;
}

export function runReport(run: RunTree): string {
  const head = fields({
    launched: `by ${nameOf(run.initiator)} at ${run.startedAt}`,
    process: run.process && processLine(run.process, run.endedAt === null),
    parent: run.parentId,
    'played from':
      run.playback && `${run.playback.of ?? 'a case'}${run.playback.at ? ` at step ${run.playback.at}` : ''}`,
    work: run.work && safe(run.work),
    labels: assignments(run.labels),
    spent: spending(run.spent, run.budget),
    content: retentionLine(run),
    paused: run.pause,
    stalled: run.stall && paint('yellow', safe(run.stall)),
    [run.status === 'revoked' ? 'reason' : 'error']: run.error && safe(run.error),
    unsettled: run.unsettled.map((id) => `ledgerun settle ${id}`).join(', '),
    contradicted: run.contradicted.length > 0 && paint('red', run.contradicted.join(', ')),
  });
  const answer =
    run.output === null ? [] : [`${dim("The agent's answer, in its own words:")}\n${answerText(run.output)}`];
  const parts = [
    `${run.id}  ${run.agent}  ${runStatus(run)}\n${head}`,
    operationTree(run.operations, run.children),
    ...answer,
  ];
  return parts.filter(Boolean).join('\n\n');
}

/** Each model call, the tool calls that it asked for, and under each its approval, attempts and result. */
export function operationTree(operations: OperationView[], children: RunTree[] = []): string {
  const lines = operations.toSorted(byStep).flatMap((operation) => {
    const indent = operation.kind !== 'model' && operation.follows ? '  ' : '';
    const details = detailsOf(operation);
    const branches = details.map(
      (line, index) => `${indent}  ${dim(index === details.length - 1 ? '└' : '├')} ${line}`,
    );
    const child = children.find(({ id }) => id === operation.childId);
    const below = child
      ? [
          `${child.id} ${runStatus(child)}${child.pause ? `: ${child.pause}` : ''}`,
          ...operationTree(child.operations, child.children).split('\n'),
        ]
      : [];
    return [
      indent + headline(operation),
      ...below.filter(Boolean).map((line) => `${indent}  ${dim('│')} ${line}`),
      ...branches,
    ];
  });
  return lines.join('\n');
}

function headline({ step, kind, name, effect, input, calls, ...operation }: OperationView): string {
  const last = calls.at(-1);
  const notes = [
    kind === 'agent' && 'sub-agent',
    effect !== 'read' && effect,
    last?.usage && formatTokens(last.usage),
    last?.usd && formatUsd(last.usd),
    last?.durationMs != null && formatMs(last.durationMs),
  ];
  const what =
    kind === 'model' ? `model ${safe(name)}` : `${paint('bold', name)} ${brief(input.excerpt, EXCERPT_WIDTH)}`;
  return `${dim(safe(step))} ${what}  ${status(operation.status)}  ${dim(notes.filter(Boolean).join(', '))}`.trimEnd();
}

function detailsOf(operation: OperationView): string[] {
  const { approval, calls, reconcile, settlement, result, error, denial, effect } = operation;
  const eventful = effect !== 'read' || calls.length > 1 || calls.some((call) => call.error);
  const lines = [
    approval && `approval ${approval.id} ${status(approval.status)}${approval.by ? ` by ${nameOf(approval.by)}` : ''}`,
    operation.played && `not sent: ${operation.played.replace('_', ' ')}`,
    operation.edited && 'an approver edited the arguments',
    operation.queued && `waits its turn: ${operation.queued.replaceAll('_', ' ')}`,
    operation.reused && `not sent: it was done before, by ${operation.reused.operationId} of ${operation.reused.runId}`,
    effect !== 'read' && calls.length > 0 && dim(`${operation.id}, key ${operation.idempotencyKey}`),
    ...(eventful ? calls.map(callLine) : []),
    denial && `not sent (${denial}): ${brief(error ?? '', 200)}`,
    reconcile && `reconcile: ${reconcile.finding}${reconcile.evidence ? `: ${brief(reconcile.evidence, 200)}` : ''}`,
    settlement && `settled by ${nameOf(settlement.by)}${settlement.reason ? `: ${brief(settlement.reason, 200)}` : ''}`,
    operation.childId && error && brief(error, 200),
    operation.kind !== 'model' && result && `${dim('result')} ${brief(result.excerpt, EXCERPT_WIDTH)}`,
  ];
  return lines.filter((line) => typeof line === 'string');
}

function callLine({
  id,
  attempt,
  outcome,
  error,
  retriesCallId,
  retryReason,
  vendorRequestId,
  late,
}: CallView): string {
  const parts = [
    `attempt ${attempt} ${id} ${status(outcome ?? 'open')}`,
    error && `${error.category}: ${brief(error.message, EXCERPT_WIDTH)}`,
    retriesCallId && dim(`repeats ${retriesCallId} after ${retryReason}`),
    vendorRequestId && dim(`vendor request ${safe(vendorRequestId)}`),
    late && `late result: ${late.ending}${late.contradicts ? paint('red', ', which contradicts the settlement') : ''}`,
  ];
  return parts.filter(Boolean).join('  ');
}
