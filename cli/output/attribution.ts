import type { Crosscheck, LogEntry } from '../../core/crosscheck.js';
import type { Attribution, SentView } from '../../core/schemas/gateway.js';
import { processLine, runStatus } from './run.js';
import { assignments, brief, count, dim, fields, paint, safe, status } from './text.js';

const FOUND_BY = {
  vendorRequestId: 'vendor request id',
  idempotencyKey: 'idempotency key',
  callId: 'id',
  operationId: 'operation',
  resource: 'resource id',
  externalPrincipal: 'account',
};

export function attributionCard({
  foundBy,
  call,
  run,
  process,
  workSuppliedBy,
  approval,
  missing,
}: Attribution): string {
  const { target, ids } = call;
  const approvers = approval?.approvedBy.map(({ name }) => safe(name)).join(', ');
  return `${callLine(call)}  ${dim(`found by its ${FOUND_BY[foundBy]}`)}\n${fields({
    account:
      call.externalPrincipal &&
      safe(call.externalPrincipal) + (target?.credential ? `, by credential ${target.credential}` : ''),
    sent: safe(
      [call.at, target?.channel, target?.method, `${target?.host ?? ''}${target?.route ?? ''}`]
        .filter(Boolean)
        .join(' '),
    ),
    'vendor request': call.vendorRequestId && safe(call.vendorRequestId),
    key: call.idempotencyKey && safe(call.idempotencyKey),
    ids: assignments(ids),
    repeats: call.retries,
    call: call.callId !== call.id && call.callId,
    operation: `${call.operationId} ${status(call.operationStatus)}, ${call.effect}`,
    run: `${run.id} ${runStatus(run)}, agent ${run.agent}${run.parentId ? `, under ${run.parentId}` : ''}`,
    process: process && processLine(process),
    initiator: `${safe(run.initiator.name)} (${run.initiator.kind})`,
    work: run.work && `${safe(run.work)}, supplied by ${safe(workSuppliedBy?.name ?? '')}`,
    approval: approval ? `${approval.id}, for the ${approval.scope}, by ${approvers}` : 'Its rule asked for none.',
    ...Object.fromEntries(
      missing.map(({ link, why }) => [
        `no ${link.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)}`,
        paint('yellow', why),
      ]),
    ),
  })}`;
}

export function crosscheckReport({ accounts, matches, foreign, missing, settles, readsLeftOut }: Crosscheck): string {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${paint('bold', title)}\n${lines.map((line) => `  ${line}`).join('\n')}`] : [];
  const lacking = (amid: boolean): string[] =>
    missing.filter((one) => one.amid === amid).map(({ call }) => `${call.at} ${callLine(call)} of ${call.runId}`);
  const summary = [
    `${matches.length} matched`,
    `${foreign.length} not sent by us`,
    `${missing.length} not in the log`,
    `${settles.length} to settle`,
  ].join(', ');
  return [
    ...section(
      'Matched',
      matches.map(
        ({ entry, call, by }) =>
          `line ${entry.line}: ${callLine(call)} of ${call.runId}, by ${by === 'key' ? 'key' : by.replace('Id', ' id')}`,
      ),
    ),
    ...section(
      'In the log, and never sent by us',
      foreign.map(({ entry, why }) => `${entryLine(entry)}\n    ${paint('red', why)}`),
    ),
    ...section('Sent by us, and not in the log', lacking(true)),
    ...section(
      'Sent before or after all that matched, and not in the log (--since and --until set its period)',
      lacking(false),
    ),
    ...section(
      'Unknown to us, and in the log',
      settles.map(
        ({ entry, call, outcome }) =>
          `${entryLine(entry)}\n    ledgerun settle ${call.operationId} --outcome ${outcome ?? 'succeeded|failed'} --reason "line ${entry.line} of the vendor's log"`,
      ),
    ),
    `${safe(accounts.join(', ')) || 'No account matched'}: ${summary}.${readsLeftOut ? ` The log seems to keep no reads, so ${count(readsLeftOut, 'read')} of ours went unchecked.` : ''}`,
  ].join('\n\n');
}

function callLine({ id, name, ending, status: code }: SentView): string {
  return `${id} ${safe(name)} ${status(ending ?? 'open')}${code ? ` (${code})` : ''}`;
}

function entryLine({ line, fields }: LogEntry): string {
  return `line ${line}: ${brief(
    Object.values(fields)
      .filter((value) => value !== '' && value !== null)
      .map((value) => (typeof value === 'object' ? JSON.stringify(value) : value))
      .join('  '),
    160,
  )}`;
}
