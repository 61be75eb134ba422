import { defineAgent, defineConfig, defineCredential, defineTool, httpTool, singleRequest } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

const origin = process.env.CHAOS_VENDOR;
const credential = defineCredential({
  name: 'vendor',
  externalPrincipal: 'vendor-prod',
  origin,
  secret: { env: 'CHAOS_TOKEN' },
});
const common = (name) => ({
  name,
  description: name,
  input: z.object({ ref: z.string() }),
  approval: 'none',
  timeout: '10s',
  retry: { delay: 100, attempts: 8 },
});
const http = (name, rules) =>
  httpTool({
    ...common(name),
    credential,
    method: 'POST',
    path: `/${name}`,
    headers: () => ({ 'x-pid': String(process.pid) }),
    ...rules,
  });

async function post(send, path, body, options) {
  const response = await send(origin + path, { method: 'POST', body: JSON.stringify(body), ...options });
  if (!response.ok) throw Object.assign(new Error(`The vendor answered ${response.status}.`), { response });
  return response.json();
}

const tools = [
  http('lookup', { method: 'GET' }),
  http('charge', { idempotent: true, approval: 'call' }),
  http('wire', { approval: { quorum: 2 } }),
  http('note', { effect: 'reversible', approval: 'run' }),
  http('invoice', { key: ({ ref }) => ref }),
  http('ping', { repeatable: true }),
  http('buy', { idempotent: true, usd: 1 }),
  defineTool({
    ...common('mail'),
    classifyError: singleRequest,
    run: (args, { signal, callId, runId }) =>
      post(fetch, '/mail', args, { signal, headers: { 'x-action-call': callId, 'x-execution-session': runId } }),
  }),
  defineTool({
    ...common('ticket'),
    credential,
    run: (args, context) => post(context.fetch, '/ticket', args),
    reconcile: async ({ ref }, context) => (await context.fetch(`/find?ref=${ref}`)).json(),
  }),
];

const model = ({ runId }) =>
  scriptedModel(async ({ turn, input, signal }) => {
    const { ref, turns } = JSON.parse(input);
    await post(fetch, '/model', { ref }, { signal, headers: { 'x-execution-session': runId } });
    return turns[turn] ?? 'Done.';
  });

const junior = defineAgent({ name: 'junior', model, tools });
const helper = defineAgent({ name: 'helper', model, tools, agents: [junior] });

export default defineConfig({
  agents: [
    defineAgent({ name: 'lead', model, tools, agents: [helper] }),
    defineAgent({ name: 'flow', workflow: 'flow', tools }),
  ],
  workflows: './workflows.ts',
  prices: { scripted: { input: 0, output: 0 } },
});
