import type { Decided, Report } from '../schemas/report.js';
import { formatMs, formatTokens, formatUsd } from '../text/format.js';

/** A report as plain, unescaped text. The terminal and the page each only dress it. */
export interface Item {
  /** The id by which others refer to it. */
  id?: string;
  mark?: string;
  title: string;
  facts?: [label: string, value: string | null | undefined | false][];
  diff?: string | null;
  /** Prose of several lines. */
  text?: string;
}

export const GONE = '(not available)';

export const words = (name: string): string => name.replaceAll('_', ' ');
export const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));
const by = ({ by: { name }, at, reason }: Decided): string => `${name} at ${at}${reason ? `: ${reason}` : ''}`;

export function usage(cost: Report['cost']): string {
  const { steps, calls, retries, tokens, inputTokens, outputTokens, usd, unpriced, durationMs } = cost;
  const assumed = tokens - inputTokens - outputTokens;
  return [
    `${steps} steps, ${calls} calls (${retries} retries)`,
    formatTokens(cost) + (assumed > 0 ? ` and ${assumed} assumed` : ''),
    formatUsd(usd) + (unpriced ? ` and ${unpriced} without a price` : ''),
    `${formatMs(durationMs)} in calls`,
  ].join(', ');
}

export function mandate({ run, mandate: { input, context, versions, critical, process, undoes } }: Report): Item {
  return {
    mark: run.status,
    title: `${run.id}, agent ${run.agent}${critical ? ' (critical)' : ''}`,
    facts: [
      ['launched', `by ${run.initiator.name} at ${run.startedAt}`],
      ['ended', run.endedAt],
      ['waits for', run.waitingFor.join(', ')],
      ['work', run.work],
      ['undoes', undoes],
      ['process', process && `${process.executable}, pid ${process.pid}, in ${process.cwd}`],
      ['context', context !== null && JSON.stringify(context)],
      [
        'versions',
        `agent ${versions.agent}, code ${versions.code}${versions.model ? `, model ${versions.model}` : ''}`,
      ],
    ],
    text: input === null ? GONE : asText(input),
  };
}

export function taskItem(
  { name, description, status, criteria, usage: used }: Report['tasks'][number],
  list: (ids: string[]) => string,
): Item {
  const facts = criteria.map(({ id, status, recordId, decision }): [string, string] => [
    words(status),
    [
      id,
      recordId && `by ${list([recordId])}`,
      decision && `${status === 'excepted' ? 'accepted' : 'signed'} by ${by(decision)}`,
    ]
      .filter(Boolean)
      .join(', '),
  ]);
  return {
    mark: words(status),
    title: description ? `${name}: ${description}` : name,
    facts: [...facts, ['cost', usage(used)]],
  };
}

export function gapItem({ id, why, exception }: Report['gaps'][number]): Item {
  return {
    mark: exception ? 'excepted' : 'gap',
    title: why,
    facts: [
      ['id', id],
      ['accepted', exception && `by ${by(exception)}`],
    ],
  };
}

export function claimItem({ id, statement, kind, verdict, why, evidence }: Report['claims'][number]): Item {
  const cited = evidence.map(({ id, record, why }): [string, string] => ['cites', `${record ?? id ?? GONE}. ${why}`]);
  return {
    id,
    mark: verdict,
    title: `${kind}: ${statement ?? GONE}`,
    facts: [...cited, ['because', !evidence.some((one) => one.why === why) && why]],
  };
}

export function effectItems({ effects, approvals }: Report): Item[] {
  const allowed = new Map(
    approvals.map(({ id, status, decisions }) => [
      id,
      `${id}, ${status}${decisions.length > 0 ? ` by ${decisions.map(({ by }) => by.name).join(', ')}` : ''}`,
    ]),
  );
  const state = (one: Report['effects'][number]['mutations'][number]['before']): string =>
    !one ? 'not observed' : one.sha256 ? short(one.sha256) : 'absent';
  return effects.map(
    ({
      operationId,
      tool,
      effect,
      status,
      args,
      error,
      externalPrincipal,
      approvalId,
      settlement,
      reused,
      played,
      undoneBy,
      wayBack,
      mutations,
    }) => ({
      id: operationId,
      mark: undoneBy ? 'undone' : status,
      title: `${tool} ${mutations.length > 0 ? mutations.map(({ target }) => target ?? GONE).join(', ') : (args ?? GONE)}`,
      facts: [
        ['operation', `${operationId}, ${effect}${externalPrincipal ? `, as ${externalPrincipal}` : ''}`],
        ['approval', approvalId ? allowed.get(approvalId) : 'None was asked for.'],
        ...mutations.map(({ before, intended, after }): [string, string] => [
          'state',
          `${state(before)} → ${state(after)}${intended && after && intended.sha256 !== after.sha256 ? `, but ${state(intended)} was intended` : ''}`,
        ]),
        ['error', error],
        ['settled', settlement && `by ${by(settlement)}`],
        [
          'not sent',
          reused
            ? `It was done before, by ${reused.operationId} of ${reused.runId}.`
            : played && `Its result is ${played}.`,
        ],
        undoneBy ? ['undone', `by ${undoneBy.runId}`] : ['way back', wayBack],
      ],
      diff: mutations.flatMap(({ diff }) => diff ?? []).join('\n'),
    }),
  );
}

export function artifactItem(
  {
    id,
    name,
    number,
    label,
    sha256,
    latest,
    undone,
    operationId,
    previous,
    derivedFrom,
    unresolved,
  }: Report['artifacts'][number],
  list: (ids: string[]) => string,
): Item {
  return {
    id,
    title: `${name ?? GONE}@${number}${label ? ` (${label})` : ''}${undone ? ', undone' : latest ? ', the latest' : ''}`,
    facts: [
      sha256 || !name ? ['sha256', sha256] : ['removed', 'It no longer exists.'],
      ['made by', operationId],
      ['from', list([...new Set([...(previous ? [previous] : []), ...derivedFrom])])],
      ['not on record', unresolved.join(', ')],
    ],
  };
}

export function checkItem(
  {
    id,
    name,
    status,
    testSet,
    testSetVersion,
    commit,
    uncommitted,
    tested,
    changedSince,
    criteria,
  }: Report['checks'][number],
  list: (ids: string[]) => string,
): Item {
  return {
    id,
    mark: status,
    title: name ?? GONE,
    facts: [
      ['id', id],
      ['test set', [testSet, testSetVersion && `version ${short(testSetVersion)}`].filter(Boolean).join(', ')],
      ['commit', commit && commit + (uncommitted ? ', with uncommitted changes' : '')],
      ['tested', list(tested)],
      ['changed since', list(changedSince)],
      ...criteria.map(({ name, passed }): [string, string] => [passed ? 'passed' : 'failed', name]),
    ],
    text: criteria.flatMap(({ passed, detail }) => (!passed && detail ? detail : [])).join('\n') || undefined,
  };
}

export function sourceItem({ id, tool, source, query, name, version, whole }: Report['sources'][number]): Item {
  const part = whole === null ? '' : whole ? ', whole' : ', in part';
  return source
    ? {
        id,
        title: `${name} from ${source}${version ? `, version ${short(version)}` : ''}${part}${query ? `, for ${query}` : ''}`,
      }
    : { id, title: `${tool} ${query ?? GONE}${part}` };
}

export function cardItem({ id, source, record, excerpt, scope, readAt, confirmed }: Report['cards'][number]): Item {
  return {
    id,
    mark: confirmed ? 'confirmed' : 'not confirmed',
    title: record ?? `${source ?? 'A source'} that this run has not read`,
    facts: [
      ['id', id],
      ['read at', readAt],
      ['scope', scope],
    ],
    text: excerpt ?? undefined,
  };
}

export function approvalItem({ id, tool, summary, scope, status, decisions }: Report['approvals'][number]): Item {
  return {
    id,
    mark: status,
    title: summary ?? tool,
    facts: [['request', `${id}, for the ${scope}`], ...decisions.map((one): [string, string] => ['by', by(one)])],
  };
}

export function failureItem({
  step,
  name,
  category,
  input,
  message,
  reaction,
  changedState,
}: Report['failures'][number]): Item {
  const next = { retry: 'It was tried again.', report: 'The agent was told.', settle: 'It went to a person.' }[
    reaction
  ];
  return {
    mark: words(category),
    title: `step ${step}, ${name} ${input ?? ''}`.trim(),
    facts: [
      ['message', message],
      ['side effect', changedState && 'The target changed all the same.'],
      ['then', next],
    ],
  };
}

export function short(version: string): string {
  return /^[0-9a-f]{40,}$/.test(version) ? version.slice(0, 12) : version;
}
