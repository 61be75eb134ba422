// With a Temporal server running: npx jiti examples/existing-worker/worker.ts
// Then, with the two settings that it prints: npx ledgerun run invoices INV-7
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { ledgerunPlugin } from 'ledgerun/worker';
import * as activities from './activities.js';
import config from './ledgerun.config.js';

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const ledgerun = ledgerunPlugin({ config, api: { port: 0 } });
const worker = await Worker.create({
  connection,
  taskQueue: 'accounting',
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  activities,
  plugins: [ledgerun],
});

// A real deployment makes its tokens with `ledgerun tokens create`.
const token = await ledgerun.trail?.identities.createToken({
  tenant: 'default',
  name: 'clerk',
  kind: 'person',
  roles: ['launcher', 'approver'],
});
console.log(`export LEDGERUN_URL=${ledgerun.url} LEDGERUN_TOKEN=${token}`);
await worker.run();
await connection.close();
