import type { Shown } from '../decisions/policy.js';
import { isCut, isOwnWords } from '../evidence/verdicts.js';
import type { Report } from '../schemas/report.js';
import type { Operation, RunState } from '../state/run.js';
import { excerpt, type Reader, read } from './reader.js';

type Sections = Pick<Report, 'sources' | 'effects' | 'failures'>;
type Mutation = Report['effects'][number]['mutations'][number];
type Place = Pick<Report['effects'][number], 'runId' | 'operationId' | 'at'>;

/** The part of a report that every run has, also with plain tools. */
export function operationSections(runs: RunState[], reader: Reader): Sections {
  const sections: Sections = { sources: [], effects: [], failures: [] };
  for (const run of runs) {
    for (const operation of run.operations.values()) {
      const { operationId, kind, name, effect, status, records = [] } = operation;
      const place = { runId: run.id, operationId, at: new Date(operation.openedAt).toISOString() };
      const isPlainRead =
        kind === 'tool' &&
        status === 'succeeded' &&
        records.length === 0 &&
        !name.startsWith('(') &&
        !isOwnWords(run, operation);
      if (effect !== 'read') sections.effects.push(effectOf(place, operation, reader));
      else if (isPlainRead) {
        const query = excerpt(reader.json(run.id, operation.input));
        sections.sources.push(
          Object.assign({}, place, {
            id: operationId,
            tool: name,
            source: null,
            query,
            name: null,
            version: null,
            whole: isCut(operation) ? false : null,
          }),
        );
      }
      sections.failures.push(...failuresOf(place, operation, reader));
    }
  }
  return sections;
}

function effectOf(place: Place, operation: Operation, reader: Reader): Report['effects'][number] {
  const { name: tool, effect, status, calls, approval, settlement, reused, undone, records = [] } = operation;
  const { runId, operationId, at } = place;
  const mutations = records.flatMap(({ type, data, content }): Mutation[] => {
    if (type !== 'mutation.recorded') return [];
    const {
      target = null,
      before = null,
      intended = null,
      after = null,
      diff = null,
      wayBack = null,
    } = read<Partial<Mutation>>(reader, runId, content.record) ?? {};
    return [{ id: data.id, target, before, intended, after, diff, wayBack }];
  });
  return {
    runId,
    operationId,
    at,
    tool,
    effect,
    status,
    mutations,
    args: excerpt(reader.json(runId, operation.input)),
    error: excerpt(read<string>(reader, runId, operation.error)),
    externalPrincipal: calls[0]?.prepared.externalPrincipal ?? null,
    approvalId: approval?.request.data.approvalId ?? null,
    settlement: settlement
      ? {
          by: reader.name(settlement.actor),
          at: settlement.time,
          reason: read<string>(reader, runId, settlement.reason) ?? null,
        }
      : null,
    reused: reused ?? null,
    played: operation.played ?? null,
    wayBack: mutations[0]?.wayBack ?? read<Shown>(reader, runId, approval?.request.content.shown)?.wayBack ?? null,
    undoneBy: undone?.data.by ?? null,
  };
}

function failuresOf(place: Place, operation: Operation, reader: Reader): Report['failures'] {
  const { step, name, kind, status, calls, denial, records = [], child } = operation;
  const failure = (
    category: string,
    callId: string | null,
    message: string | undefined,
    reaction: string,
  ): Report['failures'][number] => ({
    ...{ ...place, step, name, callId, category, reaction },
    input: kind === 'model' ? null : excerpt(reader.json(place.runId, operation.input)),
    message: excerpt(message),
    changedState: records.some(
      ({ type, data }) =>
        type === 'mutation.recorded' &&
        data.callId === callId &&
        data.after !== undefined &&
        data.after !== data.before,
    ),
  });
  const said = (ref: Operation['error']): string | undefined => read<string>(reader, place.runId, ref);
  const failures = calls.flatMap(({ finished, error }) =>
    finished?.error ? [failure(finished.error.category, finished.callId, said(error), finished.reaction)] : [],
  );
  if (denial || (child && status === 'failed'))
    failures.push(failure(denial ?? 'sub_agent', null, said(operation.error), 'report'));
  for (const { type, data, content } of records) {
    if (type === 'retrieval.recorded' && data.documents.length === 0)
      failures.push(failure('empty_retrieval', data.callId, 'Nothing was found.', 'continue'));
    if (type !== 'note.made' || data.kind === 'plan') continue;
    const text = `In the agent's own words: ${read<{ text: string }>(reader, place.runId, content.record)?.text ?? ''}`;
    failures.push({
      ...failure(data.kind === 'conflict' ? 'conflicting_evidence' : 'uncertainty', data.callId, text, 'continue'),
      input: null,
    });
  }
  return failures;
}
