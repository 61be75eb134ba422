import { defineAgent, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { post, vendorTool } from './vendor.js';

const kinds = {
  read: { effect: 'read' },
  'idempotent write': { idempotent: true },
  'other write': {},
  'approved write': { approval: 'call' },
};

/** An agent whose call of one `kind` goes to the vendor, and tells `reached` of the points that it passes. */
export function crashAgent(kind, url, reached = () => {}) {
  const send = async (args, context) => {
    const result = await post(url, args, context);
    reached('sent');
    return result;
  };
  if (kind === 'model') {
    const instructions = () => reached('validating') ?? 'Answer.';
    return defineAgent({
      name: 'agent',
      instructions,
      model: scriptedModel(async () => JSON.stringify([await send({ amount: 1 })])),
    });
  }
  const tool = vendorTool(
    { url },
    {
      ...kinds[kind],
      input: z.object({ amount: z.number().refine(() => reached('validating') ?? true) }),
      run: (args, context) =>
        send(args, { ...context, signal: undefined, key: kinds[kind].idempotent && context.idempotencyKey }),
    },
  );
  const model = scriptedModel([{ tool: 'pay', args: { amount: 1 } }, ({ results }) => JSON.stringify(results)]);
  return defineAgent({ name: 'agent', model, tools: [tool] });
}

/** For a launched process. All its calls have one target. */
export function adder(run, more) {
  const mutation = { target: () => 'sum', observe: () => null };
  const fields = { name: 'add', description: '', input: z.object({ amount: z.number() }), approval: 'none' };
  return defineAgent({
    name: 'coder',
    external: true,
    tools: [defineTool({ ...fields, repeatable: true, mutation, run, ...more })],
  });
}
