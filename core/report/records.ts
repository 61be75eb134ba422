import type { CheckRecord } from '../definitions/evidence.js';
import type { Cited, Ledger, Version } from '../evidence/ledger.js';
import { checkStatus, verdictOn } from '../evidence/verdicts.js';
import type { RecordEvent } from '../schemas/evidence-events.js';
import type { Report } from '../schemas/report.js';
import type { RunState } from '../state/run.js';
import { excerpt, type Reader, read } from './reader.js';

type Sections = Pick<Report, 'sources' | 'artifacts' | 'checks' | 'claims' | 'cards' | 'notes'>;

/** All that any record's content has. Each is absent if the content is gone. */
type Fields = Partial<
  Omit<CheckRecord, 'artifacts'> &
    Record<'label' | 'source' | 'query' | 'statement' | 'excerpt' | 'scope' | 'text' | 'target', string> & {
      sha256: string | null;
      unresolved: string[];
      evidence: string[];
      documents: { name: string; version?: string }[];
    }
>;

/** The part of a report that comes from what calls recorded. */
export function recordSections(ledger: Ledger, runs: RunState[], reader: Reader): Sections {
  const shown = new Set(runs.map(({ id }) => id));
  const sections: Sections = { sources: [], artifacts: [], checks: [], claims: [], cards: [], notes: [] };
  for (const event of ledger.index.records) {
    const { runId, type, data } = event;
    if (!shown.has(runId)) continue;
    const place = { id: data.id, runId, operationId: data.operationId, at: event.time };
    const fields = fieldsOf(reader, event);
    if (type === 'retrieval.recorded') {
      const common = {
        tool: ledger.operationOf(event).name,
        source: fields.source ?? null,
        query: excerpt(fields.query),
      };
      for (const [index, { id, whole }] of data.documents.entries())
        sections.sources.push(
          Object.assign({}, place, common, {
            id,
            whole,
            name: fields.documents?.[index]?.name ?? null,
            version: fields.documents?.[index]?.version ?? null,
          }),
        );
    } else if (type === 'artifact.recorded') {
      const version = ledger.index.byId.get(data.id) as Version;
      if (version.event === event) sections.artifacts.push(Object.assign(place, artifactOf(ledger, version, fields)));
    } else if (type === 'check.recorded') {
      const {
        name = null,
        testSet = null,
        testSetVersion = null,
        commit = null,
        uncommitted = null,
        criteria = [],
      } = fields;
      const [tested, changedSince] = [ledger.testedBy(event).flatMap(idOf), ledger.changedAfter(event).flatMap(idOf)];
      sections.checks.push(
        Object.assign(place, {
          name,
          status: checkStatus(ledger, event),
          testSet,
          testSetVersion,
          commit,
          uncommitted,
          tested,
          changedSince,
          criteria,
        }),
      );
    } else if (type === 'claim.made') {
      const { verdict, why, bearings } = verdictOn(ledger, runId, data);
      const evidence = data.evidence.map((id, index) => ({
        id: id ?? fields.evidence?.[index] ?? null,
        record: describe(ledger, reader, id, runId),
        why: bearings[index]?.why as string,
      }));
      sections.claims.push(
        Object.assign(place, { statement: fields.statement ?? null, kind: data.kind, verdict, why, evidence }),
      );
    } else if (type === 'card.made') {
      const startedAt = ledger.find(data.source ?? '', runId)?.operation.calls.at(-1)?.startedAt;
      const { excerpt = null, scope = null } = fields;
      const readAt = startedAt ? new Date(startedAt).toISOString() : null;
      sections.cards.push(
        Object.assign(place, {
          source: data.source,
          record: describe(ledger, reader, data.source, runId),
          excerpt,
          scope,
          readAt,
          confirmed: data.confirmed,
        }),
      );
    } else if (type === 'note.made') {
      sections.notes.push(
        Object.assign(place, { kind: data.kind, text: fields.text ?? null, evidence: fields.evidence ?? [] }),
      );
    }
  }
  return sections;
}

function fieldsOf(reader: Reader, { runId, content }: RecordEvent): Fields {
  return read<Fields>(reader, runId, 'record' in content ? content.record : undefined) ?? {};
}

/** An undo has no record of its own, so it goes by the version that it took back. */
function idOf(version: Version | undefined): string[] {
  return version ? (version.event ? [version.event.data.id] : idOf(version.previous)) : [];
}

function artifactOf(ledger: Ledger, version: Version, { name, label, sha256, unresolved = [] }: Fields) {
  const event = version.event as NonNullable<Version['event']>;
  return {
    name: name ?? null,
    number: version.number,
    label: label ?? null,
    sha256: sha256 ?? null,
    latest: ledger.latest(version.name) === version,
    undone: ledger.operationOf(event).undone !== undefined,
    previous: idOf(version.previous)[0] ?? null,
    derivedFrom: event.data.derivedFrom.map((id) => idOf(ledger.index.byId.get(id))[0] ?? id),
    unresolved,
  };
}

/** The cited record in one line, to stand beside the statement. */
function describe(ledger: Ledger, reader: Reader, id: string | null, runId: string): string | null {
  const cited: Cited | undefined = id === null ? undefined : ledger.find(id, runId);
  if (!cited) return null;
  const { run, operation, record } = cited;
  const fields = record ? fieldsOf(reader, record) : {};
  if (record?.type === 'card.made')
    return `card of ${record.data.source ?? 'no record of this run'}${fields.excerpt ? `: "${excerpt(fields.excerpt)}"` : ''}`;
  if (record?.type === 'check.recorded')
    return `check ${fields.name}, ${record.data.passed ? 'passed' : 'failed'}${fields.commit ? ` on ${fields.commit}` : ''}`;
  if (record?.type === 'artifact.recorded')
    return `${fields.name}, version ${ledger.index.byId.get(record.data.id)?.number}`;
  const document =
    record?.type === 'retrieval.recorded'
      ? fields.documents?.[record.data.documents.findIndex((one) => one.id === id)]
      : undefined;
  if (document)
    return `${document.name} from ${fields.source}${document.version ? `, version ${document.version}` : ''}`;
  const error = excerpt(read<string>(reader, run.id, operation.error));
  return `${operation.name} ${operation.kind === 'model' ? '' : (excerpt(reader.json(run.id, operation.input)) ?? '')}: ${operation.status}${error ? ` (${error})` : ''}`;
}
