import { criteriaOf, type Task } from '../../core/definitions/evidence.js';
import { isOwnWords } from '../../core/evidence/verdicts.js';
import type { Operation } from '../../core/state/run.js';
import type { Source } from '../channels/scene.js';

const LISTED = 50;
const NEEDS = { artifact: 'the artifact', check: 'a pass of the check', signoff: 'a sign-off by' };

/** What an agent is told of its tasks. */
export async function briefingOn({ state, content }: Source): Promise<string | undefined> {
  const tasks = await content.readOptional<Task[]>(state.id, state.start.content.tasks);
  const line = (task: Task): string =>
    `- ${task.name}: ${task.description ?? ''} It needs ${criteriaOf(task)
      .map(({ kind, name }) => `${NEEDS[kind]} ${name}`)
      .join(', ')}.`;
  return (
    tasks &&
    `## Tasks\n\nTheir status follows from what is recorded, and you cannot set it.\n${tasks.map(line).join('\n')}`
  );
}

/** The ids under which an agent can cite an operation and what it recorded. */
export async function citableIn({ state, content }: Source, operation: Operation): Promise<string | undefined> {
  const { operationId, records = [] } = operation;
  if (!state.start.data.claims || isOwnWords(state, operation)) return undefined;
  const ids = [operationId];
  for (const { type, data, content: refs } of records.slice(0, LISTED)) {
    if (type !== 'artifact.recorded' && type !== 'check.recorded' && type !== 'retrieval.recorded') continue;
    const record = await content.read<{ name: string; documents?: { name: string }[] }>(state.id, refs.record);
    const named =
      type === 'retrieval.recorded'
        ? data.documents.map(({ id }, index) => [id, record.documents?.[index]?.name])
        : [[data.id, record.name]];
    ids.push(...named.map(([id, title]) => `${id} ${JSON.stringify(title)}`));
  }
  return `[evidence: ${ids.slice(0, LISTED).join(', ')}]`;
}
