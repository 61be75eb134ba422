import type { Decided, Report } from '../schemas/report.js';
import { formatMs, formatUsd } from '../text/format.js';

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

export interface Section {
  title: string;
  note?: string;
  items: Item[];
}

const GOOD = /^(completed|succeeded|approved|passed|supported|confirmed|done|met)$/;
const BAD = /^(failed|revoked|denied|contradicted|not confirmed|expired)$/;
const GONE = '(not available)';
const MAX_FACT_ITEMS = 20;

/** Whatever is neither good nor bad needs a look. Nothing is good by default. */
export function toneOf(mark: string): 'good' | 'bad' | 'open' {
  return GOOD.test(mark) ? 'good' : BAD.test(mark) ? 'bad' : 'open';
}

const words = (name: string): string => name.replaceAll('_', ' ');
const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));
const by = ({ by: { name }, at, reason }: Decided): string => `${name} at ${at}${reason ? `: ${reason}` : ''}`;
const usage = ({ steps, calls, retries, tokens, usd, unpriced, durationMs }: Report['cost']): string =>
  `${steps} steps, ${calls} calls (${retries} retries), ${tokens} tokens, ${formatUsd(usd * 1e9)}${unpriced ? ` and ${unpriced} without a price` : ''}, ${formatMs(durationMs)} in calls`;

export function outlineOf(report: Report): Section[] {
  const { run, answer, gaps, claims, tasks } = report;
  const names = namesOf(report);
  const list = (ids: string[]): string =>
    ids
      .slice(0, MAX_FACT_ITEMS)
      .map((id) => names.get(id) ?? id)
      .join(', ') + (ids.length > MAX_FACT_ITEMS ? `, and ${ids.length - MAX_FACT_ITEMS} more` : '');
  const sections: Section[] = [
    {
      title: 'Mandate',
      items: [
        mandate(report),
        ...report.subRuns.map(({ id, agent, status }) => ({ mark: status, title: `Sub-agent ${agent}, ${id}` })),
      ],
    },
    { title: 'Tasks', items: tasks.map((task) => taskItem(task, list)) },
    {
      title: 'Gaps',
      note: gaps.length === 0 ? 'None that the runtime could see.' : undefined,
      items: gaps.map(gapItem),
    },
    {
      title: 'Claims',
      note: claims.length > 0 ? `The agent's own words. ${report.notice}` : undefined,
      items: claims.map(claimItem),
    },
    {
      title: 'Effects',
      note: report.effects.length === 0 ? 'No write was asked for.' : undefined,
      items: effectItems(report),
    },
    { title: 'Artifacts', items: report.artifacts.map((artifact) => artifactItem(artifact, list)) },
    { title: 'Checks', items: report.checks.map((check) => checkItem(check, list)) },
    { title: 'Sources', items: report.sources.map(sourceItem) },
    { title: 'Evidence cards', items: report.cards.map(cardItem) },
    { title: 'Approvals', items: report.approvals.map(approvalItem) },
    { title: 'Failures', items: report.failures.map(failureItem) },
    {
      title: "The agent's notes, in its own words",
      items: report.notes.map(({ kind, text, evidence }) => ({
        title: kind,
        text: text ?? GONE,
        facts: [['cites', list(evidence)]],
      })),
    },
    { title: 'Cost', items: [{ title: usage(report.cost) }] },
    {
      title: `Why it ${run.status === 'revoked' ? 'was revoked' : 'failed'}`,
      items: answer.error ? [{ title: '', text: answer.error }] : [],
    },
    {
      title: "The agent's answer, in its own words",
      items: answer.output === null ? [] : [{ title: '', text: asText(answer.output) }],
    },
  ];
  return sections.filter(({ items, note }) => items.length > 0 || note);
}

function namesOf({ artifacts, sources, checks }: Report): Map<string, string> {
  return new Map([
    ...artifacts.map(({ id, name, number }) => [id, `${name ?? id}@${number}`] as const),
    ...sources.map(
      ({ id, name, version, whole }) =>
        [
          id,
          `${name ?? id} (read${whole === false ? ' in part' : ''}${version ? ` at ${short(version)}` : ''})`,
        ] as const,
    ),
    ...checks.map(({ id, name }) => [id, `${name ?? 'check'} (${id})`] as const),
  ]);
}

function short(version: string): string {
  return /^[0-9a-f]{40,}$/.test(version) ? version.slice(0, 12) : version;
}

function mandate({ run, mandate: { input, context, versions, critical, process, undoes } }: Report): Item {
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

function taskItem(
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

function gapItem({ id, why, exception }: Report['gaps'][number]): Item {
  return {
    mark: exception ? 'excepted' : 'gap',
    title: why,
    facts: [
      ['id', id],
      ['accepted', exception && `by ${by(exception)}`],
    ],
  };
}

function claimItem({ id, statement, kind, verdict, why, evidence }: Report['claims'][number]): Item {
  const cited = evidence.map(({ id, record, why }): [string, string] => ['cites', `${record ?? id ?? GONE}. ${why}`]);
  return {
    id,
    mark: verdict,
    title: `${kind}: ${statement ?? GONE}`,
    facts: [...cited, ['because', !evidence.some((one) => one.why === why) && why]],
  };
}

function effectItems({ effects, approvals }: Report): Item[] {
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

function artifactItem(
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

function checkItem(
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

function sourceItem({ id, tool, source, query, name, version, whole }: Report['sources'][number]): Item {
  const part = whole === null ? '' : whole ? ', whole' : ', in part';
  return source
    ? {
        id,
        title: `${name} from ${source}${version ? `, version ${short(version)}` : ''}${part}${query ? `, for ${query}` : ''}`,
      }
    : { id, title: `${tool} ${query ?? GONE}${part}` };
}

function cardItem({ id, source, record, excerpt, scope, readAt, confirmed }: Report['cards'][number]): Item {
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

function approvalItem({ id, tool, summary, scope, status, decisions }: Report['approvals'][number]): Item {
  return {
    id,
    mark: status,
    title: summary ?? tool,
    facts: [['request', `${id}, for the ${scope}`], ...decisions.map((one): [string, string] => ['by', by(one)])],
  };
}

function failureItem({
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
