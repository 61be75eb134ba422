import { defineAgent, defineConfig, defineTool, singleRequest, ToolError } from 'ledgerun';
import { z } from 'zod';
import { chooseModel } from './model.js';
import { startVendor } from './vendor.js';

const vendorUrl = process.env.RELEASE_VENDOR_URL ?? (await startVendor()).url;
const changeRequest = { id: 'CR-1842', service: 'checkout', version: '2.4.1', title: 'Round tax once per order' };
const release = z.object({ service: z.string(), version: z.string() });

const readChangeRequest = defineTool({
  name: 'read_change_request',
  description: 'Read a change request.',
  input: z.object({ id: z.string() }),
  effect: 'read',
  run: ({ id }) => {
    if (id !== changeRequest.id) throw new ToolError(`There is no ${id}. The only open one is ${changeRequest.id}.`);
    return changeRequest;
  },
});

const runCheck = defineTool({
  name: 'run_check',
  description: 'Check that a release is the one that its change request names.',
  input: release,
  effect: 'read',
  run: ({ service, version }) => ({ passed: service === changeRequest.service && version === changeRequest.version }),
});

const deploy = defineTool({
  name: 'deploy',
  description: 'Deploy a release to production.',
  input: release,
  effect: 'irreversible',
  idempotent: true,
  externalPrincipal: 'vendor-prod',
  summary: ({ service, version }) => `Deploy ${service} ${version} to production`,
  classifyError: singleRequest,
  run: async (args, { idempotencyKey, signal, setVendorRequestId }) => {
    const headers = { 'idempotency-key': idempotencyKey };
    const response = await fetch(`${vendorUrl}/v1/deployments`, {
      method: 'POST',
      headers,
      body: JSON.stringify(args),
      signal,
    });
    setVendorRequestId(response.headers.get('x-request-id'));
    if (!response.ok) throw Object.assign(new Error(`The vendor answered ${response.status}.`), { response });
    return response.json();
  },
});

export default defineConfig({
  agents: [
    defineAgent({
      name: 'release',
      model: await chooseModel(process.env.RELEASE_MODEL),
      instructions: 'Read the change request and run the check. If it passes, deploy, and report the deployment id.',
      tools: [readChangeRequest, runCheck, deploy],
      budget: { steps: 20 },
    }),
  ],
});
