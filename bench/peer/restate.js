import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createEndpointHandler, service } from '@restatedev/restate-sdk';

const [folder, ...ports] = process.argv.slice(2);
const [node, admin, ingress] = ports.map((port) => `127.0.0.1:${port}`);
let made = 0;

const handlers = {
  async run(context, { steps, resultBytes }) {
    for (let step = 1; step <= steps; step++) {
      await context.run('step', async () => {
        made++;
        return `Order ${step} has shipped. `.repeat(resultBytes).slice(0, resultBytes);
      });
    }
  },
};
const endpoint = createServer(
  createEndpointHandler({ services: [service({ name: 'bench', handlers })], logger: () => {} }),
);
await once(endpoint.listen(0, '127.0.0.1'), 'listening');

const program = new URL(
  `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  import.meta.url,
);
const server = spawn(
  fileURLToPath(program),
  ['--no-logo', '--listen-mode', 'tcp', '--base-dir', folder, '--log-filter', 'error'],
  {
    stdio: ['ignore', 2, 2],
    env: {
      RESTATE_DISABLE_TELEMETRY: 'true',

      RESTATE_BIND_IP: '127.0.0.1',
      RESTATE_BIND_ADDRESS: node,
      RESTATE_ADVERTISED_ADDRESS: `http://${node}`,
      RESTATE_ADMIN__BIND_ADDRESS: admin,
      RESTATE_INGRESS__BIND_ADDRESS: ingress,
    },
  },
);
process.on('exit', () => server.kill('SIGKILL'));
server.on('exit', () => process.exit(1));

async function post(url, body) {
  const response = await fetch(`http://${url}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
}
const untilItWorks = (work) => work().catch(() => setTimeout(200).then(() => untilItWorks(work)));
await untilItWorks(() => post(`${admin}/deployments`, { uri: `http://127.0.0.1:${endpoint.address().port}` }));
await untilItWorks(() => post(`${ingress}/bench/run`, { steps: 1, resultBytes: 1 }));

process.on('message', async (workload) => {
  made = 0;
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: workload.runs }, () => post(`${ingress}/bench/run`, workload)));
  process.send({ made, seconds: (performance.now() - startedAt) / 1000 });
});
process.on('disconnect', () => process.exit());
process.send('ready');
