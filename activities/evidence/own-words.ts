import { z } from 'zod';
import { onlyThroughGate } from '../../core/definitions/channel-tools.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { Ledger } from '../../core/evidence/ledger.js';
import { quotesIn, standsIn } from '../../core/evidence/quotes.js';
import { isOwnWords, verdictOn } from '../../core/evidence/verdicts.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { type ContentRef, claimKind, noteKind } from '../../core/schemas/fields.js';
import type { RunState } from '../../core/state/run.js';
import { newId } from '../../trail/ids.js';
import type { Scene } from '../channels/scene.js';
import type { CallResult } from '../gate/action.js';
import { agentOf } from '../gate/passage.js';
import { type Notebook, storeRecord } from './notebook.js';

const words = z.string().regex(/\S/).max(limits.reasonChars);
const ids = z.array(z.string().max(200)).max(limits.criteria);
const inputs = {
  claim: z.object({
    statement: words,
    kind: claimKind,
    evidence: ids.describe('Ids from the [evidence: …] lines of results.'),
  }),
  cite: z.object({
    source: z.string().max(200).describe('The id of a read or a document.'),
    excerpt: words.optional().describe('Word for word. Leave it out to refer to the whole record.'),
    scope: words.optional().describe('What it holds for, such as a period or a product.'),
  }),
  note: z.object({
    kind: noteKind,
    text: words.describe('For a change of plan: what changes, and why.'),
    evidence: ids.optional(),
  }),
  begin_task: z.object({ task: z.string() }),
};
const DESCRIPTIONS = {
  claim:
    'State something that you did (action), verified (check) or read (source), with the ids that show it. Claim all that your answer relies on. ' +
    'Rules compare it with the record, and a passage in double quotes must stand in the source.',
  cite: 'Make an evidence card of something that you read. Its id can be cited in a claim.',
  note: 'Record a change of plan, evidence that conflicts, or something that you are unsure of.',
  begin_task:
    'Say which task you work on from now on, so that its cost is counted there. This does not change its status.',
};
const TOOLS = Object.entries(inputs).map(
  ([name, input]): AnyTool => ({
    name,
    description: DESCRIPTIONS[name as keyof typeof inputs],
    input,
    effect: 'read',
    channel: { kind: 'own words' },
    run: onlyThroughGate,
  }),
);
const ID = /^(op|art|ret|src|chk|mut|card)_\w{26}$/;

/** The tools with which an agent speaks for the record. */
export function ownWordsTools(run: RunState | undefined): AnyTool[] {
  const { claims, tasks = [] } = run?.start.data ?? {};
  return TOOLS.filter(({ name }) => (name === 'begin_task' ? tasks.length > 1 : claims));
}

export async function say(scene: Scene, name: string, args: unknown, { drafts }: Notebook): Promise<CallResult> {
  const { state } = scene;
  const actor = agentOf(state);
  const answer = (text: string): CallResult => ({ ending: 'succeeded', json: JSON.stringify(text) });
  if (name === 'claim') {
    const record = args as z.infer<typeof inputs.claim>;
    const evidence = record.evidence.map(idIn);
    const quotes = record.kind === 'source' ? quotesIn(record.statement) : [];
    const read = quotes.length > 0 ? (await Promise.all(evidence.map((id) => whatWasRead(scene, id)))).flat() : [];
    const claim = {
      kind: record.kind,
      evidence,
      confirmed: quotes.every((quote) =>
        read.some((reading) => confirms(reading, quote) || reading.names.includes(quote)),
      ),
    };
    const [id, cited] = [newId('clm'), await keptOf(scene, evidence)];
    drafts.push((run, made) =>
      run.append(
        'claim.made',
        { id, ...claim, ...made },
        { record: storeRecord(run, record), cited: run.storeOptional(cited) },
        actor,
      ),
    );
    const { verdict, why } = verdictOn(new Ledger([state]), state.id, claim);
    return answer(`Recorded. As things stand it is ${verdict}. ${why}`);
  }
  if (name === 'cite') {
    const record = args as z.infer<typeof inputs.cite>;
    const [id, source] = [newId('card'), idIn(record.source)];
    const cited = await keptOf(scene, [source]);
    const confirmed = (await whatWasRead(scene, source)).some(
      (reading) => record.excerpt === undefined || confirms(reading, record.excerpt),
    );
    drafts.push((run, made) =>
      run.append(
        'card.made',
        { id, source, confirmed, ...made },
        { record: storeRecord(run, record), cited: run.storeOptional(cited) },
        actor,
      ),
    );
    return answer(
      confirmed
        ? `Confirmed, as ${id}.`
        : `Recorded as ${id}, and not confirmed: this run has read no such thing there.`,
    );
  }
  if (name === 'note') {
    const [id, record] = [newId('note'), args as z.infer<typeof inputs.note>];
    drafts.push((run, made) =>
      run.append('note.made', { id, kind: record.kind, ...made }, { record: storeRecord(run, record) }, actor),
    );
    return answer('Recorded, as your own words.');
  }
  const [id, { task }] = [newId('note'), args as z.infer<typeof inputs.begin_task>];
  const names = state.start.data.tasks?.map(({ name }) => name) ?? [];
  if (!names.includes(task))
    return {
      ending: 'rejected',
      category: 'tool_error',
      message: `There is no such task. They are: ${names.join(', ')}.`,
    };
  drafts.push((run, made) => run.append('task.begun', { id, task, ...made }, {}, actor));
  return answer('Recorded.');
}

/** A read goes with the transcript. What the model was shown of one that is cited stays as evidence. */
async function keptOf({ state, content }: Scene, ids: (string | null)[]): Promise<object | undefined> {
  const cited = ids.map((id) =>
    state.operations.get(state.evidence.records.get(id ?? '')?.data.operationId ?? id ?? ''),
  );
  const reads = [...new Set(cited)].flatMap((operation) =>
    operation?.kind === 'tool' && operation.result?.transcript ? [operation] : [],
  );
  const kept = reads.map(async ({ operationId, input, result }) => {
    const [args, json = ''] = await content.readAll(state.id, [input, result as ContentRef]);
    return { operationId, args, result: cut(json, limits.modelResultChars) };
  });
  return reads.length > 0 ? Promise.all(kept) : undefined;
}

/** What is no id is the agent's text, and stays out of the journal. */
function idIn(text: string): string | null {
  return ID.test(text.trim()) ? text.trim() : null;
}

interface Reading {
  /** What the model was shown of the result. */
  shown: string[];
  /** What the tool says that it read. Without that, the result is all there is. */
  texts: string[] | undefined;
  names: string[];
}

function confirms({ shown, texts }: Reading, excerpt: string): boolean {
  return shown.some((text) => standsIn(excerpt, text)) && (texts?.some((text) => standsIn(excerpt, text)) ?? true);
}

async function whatWasRead(scene: Scene, id: string | null): Promise<Reading[]> {
  const { state, content } = scene;
  const record = state.evidence.records.get(id ?? '');
  if (record?.type === 'card.made') return record.data.confirmed ? whatWasRead(scene, record.data.source) : [];
  const operation = state.operations.get(record?.data.operationId ?? id ?? '');
  if (
    operation?.kind !== 'tool' ||
    operation.effect !== 'read' ||
    isOwnWords(state, operation) ||
    operation.status !== 'succeeded' ||
    !operation.result
  )
    return [];

  const json = await content.readJson(state.id, operation.result);
  const value: unknown = JSON.parse(json);
  const start = (typeof value === 'string' ? value : json).slice(0, limits.modelResultChars);
  const shown = [start, ...(json.length > limits.modelResultChars ? [] : stringsIn(value))];
  const names: string[] = [];
  const retrievals = (record ? [record] : (operation.records ?? [])).filter((one) => one.type === 'retrieval.recorded');
  const texts: (string | null)[] = [];
  for (const { data, content: refs } of retrievals) {
    const isMeant = (_: unknown, index: number): boolean => !id?.startsWith('src_') || data.documents[index]?.id === id;
    texts.push(...(await content.read<(string | null)[]>(state.id, refs.texts)).filter(isMeant));
    names.push(
      ...(await content.read<{ documents: { name: string }[] }>(state.id, refs.record)).documents
        .filter(isMeant)
        .map(({ name }) => name),
    );
  }
  if (retrievals.length > 0 && texts.length === 0) return [];
  return [{ shown, names, texts: retrievals.length === 0 || texts.includes(null) ? undefined : (texts as string[]) }];
}

function stringsIn(value: unknown): string[] {
  return typeof value === 'string'
    ? [value]
    : typeof value === 'object' && value
      ? Object.values(value).flatMap(stringsIn)
      : [];
}
