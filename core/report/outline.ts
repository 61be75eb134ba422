import type { Report } from '../schemas/report.js';
import {
  approvalItem,
  artifactItem,
  asText,
  cardItem,
  checkItem,
  claimItem,
  effectItems,
  failureItem,
  GONE,
  gapItem,
  type Item,
  mandate,
  short,
  sourceItem,
  taskItem,
  usage,
} from './items.js';

export interface Section {
  title: string;
  note?: string;
  items: Item[];
}

const MAX_FACT_ITEMS = 20;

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
