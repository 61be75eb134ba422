import {
  defineAgent,
  defineConfig,
  defineCredential,
  defineTool,
  httpTool,
  mcpTools,
  singleRequest,
  sshTool,
} from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { CAPS, refOf, TENANT_ALLOWANCE, TOKENS_PER_CALL, WRITES } from './plans.js';

const origin = process.env.CHAOS_VENDOR;
const patience = { timeout: '10s', retry: { delay: 100, attempts: 8 } };
/** What is offered both as an `httpTool` and as a route of the gateway. */
const endpoints = {
  lookup: { method: 'GET' },
  charge: { idempotent: true, approval: 'call' },
  wire: { approval: { quorum: 2 } },
  note: { effect: 'reversible', approval: 'run' },
  invoice: { key: refOf },
  ping: { repeatable: true },
  buy: { idempotent: true, usd: 1 },
};
const routeOf = (name) => ({
  name,
  method: 'POST',
  path: `/${name}`,
  approval: 'none',
  ...patience,
  ...endpoints[name],
});
const credential = defineCredential({
  name: 'vendor',
  externalPrincipal: 'vendor-prod',
  origin,
  secret: { env: 'CHAOS_TOKEN' },
  routes: ['lookup', ...WRITES].map(routeOf),
});
const common = (name) => ({
  name,
  description: name,
  input: z.object({ ref: z.string() }),
  approval: 'none',
  ...patience,
});
const http = (name) =>
  httpTool({ ...common(name), ...routeOf(name), credential, headers: () => ({ 'x-pid': String(process.pid) }) });

async function post(send, path, body, options) {
  const response = await send(origin + path, { method: 'POST', body: JSON.stringify(body), ...options });
  if (!response.ok) throw Object.assign(new Error(`The vendor answered ${response.status}.`), { response });
  return response.json();
}

const tools = [
  ...Object.keys(endpoints).map(http),
  ...mcpTools({
    name: 'vendor',
    url: `${origin}/mcp`,
    credential,
    prefix: '',
    tools: { ship: { approval: 'none', ...patience } },
  }),
  sshTool({
    ...common('restart'),
    credential: defineCredential({
      name: 'shell',
      externalPrincipal: 'deploy',
      host: '127.0.0.1',
      secret: { env: 'CHAOS_TOKEN' },
      ...JSON.parse(process.env.CHAOS_SHELL),
    }),
    command: ({ ref }) => ['restart', ref],
  }),
  defineTool({
    ...common('mail'),
    classifyError: singleRequest,
    mutation: { target: () => 'outgoing mail', observe: () => null },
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

function model({ runId }) {
  const scripted = scriptedModel(async ({ turn, input, signal }) => {
    const { ref, turns } = JSON.parse(input);
    await post(fetch, '/model', { ref: `${ref}.turn${turn}` }, { signal, headers: { 'x-execution-session': runId } });
    return turns[turn] ?? 'Done.';
  });
  const doGenerate = async (options) => {
    const reply = await scripted.doGenerate(options);
    return { ...reply, usage: { ...reply.usage, outputTokens: { total: TOKENS_PER_CALL } } };
  };
  return { ...scripted, doGenerate };
}

const looping = { model, tools, settings: { maxOutputTokens: TOKENS_PER_CALL } };
const junior = defineAgent({ name: 'junior', ...looping });
const helper = defineAgent({ name: 'helper', ...looping, agents: [junior] });

export default defineConfig({
  agents: [
    defineAgent({ name: 'lead', ...looping, agents: [helper] }),
    defineAgent({ name: 'flow', workflow: 'flow', tools }),
    defineAgent({ name: 'outside', external: true, credentials: [credential] }),
  ],
  workflows: './workflows.ts',
  tenants: { '*': { dailyBudget: { usd: TENANT_ALLOWANCE }, concurrency: CAPS.tenant } },
  accounts: { 'vendor-prod': { concurrency: CAPS.account } },
  prices: { scripted: { input: 0, output: 0 } },
});
