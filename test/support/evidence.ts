import { defineTool } from 'ledgerun';
import { z } from 'zod';

export const call = (tool, args = {}) => ({ tool, args });
export const tool = (name, run, fields = {}) =>
  defineTool({ name, description: '', input: z.looseObject({}), effect: 'read', approval: 'none', run, ...fields });

/** A reply made with the ids that the model was shown: `id("chk", 1)` is the second check's. */
export const citing =
  (make) =>
  ({ prompt }) =>
    make((kind, index = 0) =>
      [...new Set(JSON.stringify(prompt).match(new RegExp(`\\b${kind}_\\w{26}`, 'g')))].at(index),
    );
export const claim = (kind, statement, ...evidence) => call('claim', { kind, statement, evidence });
export const verdicts = ({ claims }) =>
  Object.fromEntries(claims.map(({ statement, verdict }) => [statement, verdict]));

/** A reversible write to a map, which the runtime can observe and undo. */
export function setter(store, fields = {}) {
  const put = (key, value) => void (value === null ? store.delete(key) : store.set(key, value));
  return tool('set', ({ key, value }) => put(key, value), {
    effect: 'reversible',
    mutation: { target: ({ key }) => key, observe: ({ key }) => store.get(key), intended: ({ value }) => value },
    undo: ({ key }, { before }) => put(key, before),
    ...fields,
  });
}

/** Approves an undo's plan, and waits for its end or its first unknown outcome. */
export async function undo({ client, pending, approve }, id, request = {}) {
  const undoing = await client.runs.wait((await client.runs.undo(id, request)).id);
  await approve((await pending(undoing.id))[0]);
  return client.runs.wait(undoing.id, { until: ({ waitingFor }) => waitingFor.includes('settlement') });
}
