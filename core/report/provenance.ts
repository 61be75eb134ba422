import { LedgerunError } from '../errors.js';
import type { Report } from '../schemas/report.js';

type Artifact = Report['artifacts'][number];
type Attributes = Record<string, unknown>;

/** By id, SHA-256, `NAME@NUMBER`, or name for its latest version. */
export function findArtifact({ artifacts, run }: Report, wanted: string): Artifact {
  const found = artifacts.findLast(({ id, name, number, sha256 }) =>
    [id, name, `${name}@${number}`, sha256].includes(wanted),
  );
  if (found) return found;
  throw new LedgerunError(
    'not_found',
    `${run.id} has no artifact ${JSON.stringify(wanted)}. \`ledgerun report ${run.id}\` lists them.`,
  );
}

/** A report with only what one artifact version came from, however indirectly. */
export function originOf(report: Report, wanted: string): Report {
  const byId = new Map(report.artifacts.map((artifact) => [artifact.id, artifact]));
  const version = findArtifact(report, wanted);
  const ids = new Set([version.id]);
  for (const id of ids)
    for (const origin of [byId.get(id)?.previous ?? [], byId.get(id)?.derivedFrom ?? []].flat()) ids.add(origin);
  const artifacts = report.artifacts.filter(({ id }) => ids.has(id));
  const operations = new Set(artifacts.map(({ operationId }) => operationId));
  const effects = report.effects.filter(({ operationId }) => operations.has(operationId));
  const approvals = new Set(effects.map(({ approvalId }) => approvalId));
  return {
    ...report,
    ...{ artifacts, effects, tasks: [], failures: [], claims: [], cards: [], notes: [] },
    sources: report.sources.filter(({ id }) => ids.has(id)),
    approvals: report.approvals.filter(({ id }) => approvals.has(id)),
    checks: report.checks
      .filter(({ tested }) => tested.includes(version.id))
      .map((check) => ({ ...check, tested: [version.id], changedSince: [] })),
    gaps: report.gaps.filter(({ operationId }) => operationId === null || operations.has(operationId)),
  };
}

/** W3C's PROV-JSON. Its ids are the journal's. */
export function provenanceOf({ run, subRuns, sources, artifacts, effects, checks, approvals }: Report): object {
  const document: Record<string, Record<string, Attributes>> = {};
  const lr = (id: string): string => `lr:${id}`;
  const type = (name: string): object => ({ $: name, type: 'xsd:QName' });
  const add = (kind: string, id: string, attributes: Attributes): void => {
    document[kind] ??= {};
    document[kind][id] = {
      ...document[kind][id],
      ...Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== null && value !== undefined)),
    };
  };
  let relations = 0;
  const relate = (kind: string, ids: Record<string, string>, more: Attributes = {}): void =>
    add(kind, `_:r${++relations}`, {
      ...Object.fromEntries(Object.entries(ids).map(([role, id]) => [`prov:${role}`, lr(id)])),
      ...more,
    });
  const person = ({ id, name, kind }: Report['run']['initiator']): string => {
    add('agent', lr(id), {
      'prov:type': type(kind === 'person' ? 'prov:Person' : 'prov:SoftwareAgent'),
      'prov:label': name,
    });
    return id;
  };
  const activity = (
    { operationId, runId }: { operationId: string; runId: string },
    attributes: Attributes = {},
  ): string => {
    if (!document.activity?.[lr(operationId)]) relate('wasAssociatedWith', { activity: operationId, agent: runId });
    add('activity', lr(operationId), attributes);
    return operationId;
  };

  for (const { id, agent, work, initiator, parentId } of [run, ...subRuns]) {
    add('agent', lr(id), { 'prov:type': type('prov:SoftwareAgent'), 'prov:label': agent, 'lr:work': work });
    relate('actedOnBehalfOf', { delegate: id, responsible: id !== run.id && parentId ? parentId : person(initiator) });
  }
  for (const source of sources) {
    const id = source.id === source.operationId ? `${source.id}_result` : source.id;
    add('entity', lr(id), {
      'prov:type': type('lr:Source'),
      'prov:label': source.name ?? source.tool,
      'lr:source': source.source,
      'lr:version': source.version,
      'lr:whole': source.whole,
    });
    relate(
      'used',
      { activity: activity(source, { 'prov:label': source.tool, 'lr:query': source.query }), entity: id },
      { 'prov:time': source.at },
    );
  }
  for (const { id, summary, scope, status, decisions } of approvals) {
    add('entity', lr(id), {
      'prov:type': type('lr:Approval'),
      'prov:label': summary,
      'lr:scope': scope,
      'lr:status': status,
    });
    for (const { by } of decisions) relate('wasAttributedTo', { entity: id, agent: person(by) });
  }
  for (const effect of effects) {
    const id = activity(effect, {
      'prov:label': effect.tool,
      'prov:startTime': effect.at,
      'lr:status': effect.status,
      'lr:externalPrincipal': effect.externalPrincipal,
    });
    if (effect.approvalId) relate('used', { activity: id, entity: effect.approvalId });
  }
  for (const artifact of artifacts) {
    const { id, name, number, sha256, previous, derivedFrom } = artifact;
    add('entity', lr(id), {
      'prov:type': type('lr:Artifact'),
      'prov:label': name,
      'lr:number': number,
      'lr:sha256': sha256,
    });
    relate('wasGeneratedBy', { entity: id, activity: activity(artifact) }, { 'prov:time': artifact.at });
    if (previous)
      relate('wasDerivedFrom', { generatedEntity: id, usedEntity: previous }, { 'prov:type': type('prov:Revision') });
    for (const origin of derivedFrom)
      if (origin !== previous)
        relate('wasDerivedFrom', { generatedEntity: id, usedEntity: origin, activity: artifact.operationId });
  }
  for (const check of checks) {
    const { id, name, status, commit, testSet, testSetVersion, tested } = check;
    add('entity', lr(id), {
      'prov:type': type('lr:Check'),
      'prov:label': name,
      'lr:status': status,
      'lr:commit': commit,
      'lr:testSet': testSet,
      'lr:testSetVersion': testSetVersion,
    });
    relate('wasGeneratedBy', { entity: id, activity: activity(check) }, { 'prov:time': check.at });
    for (const entity of tested) relate('used', { activity: check.operationId, entity });
  }
  return { prefix: { lr: 'urn:ledgerun:' }, ...document };
}
