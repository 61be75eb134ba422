import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { startApi } from './api.js';
import { programs } from './programs.js';

const SILENT = [
  'admin.http.',
  'collector.grpc-server.',
  'collector.http-server.',
  'http-server.',
  'query.grpc-server.',
  ...['jaeger-binary', 'jaeger-compact', 'zipkin-compact'].map((name) => `processor.${name}.server-`),
];

/** conda-forge's Jaeger is older than its OTLP receiver. So `url` is a bridge, which hands each span on in Zipkin's format. */
export async function startJaeger(defer) {
  const servers = [0, 1].map(() => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const [zipkin, query] = servers.map((server) => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  const flags = [
    ...SILENT.map((name) => `--${name}host-port=127.0.0.1:0`),
    `--collector.zipkin.host-port=${zipkin}`,
    `--query.http-server.host-port=${query}`,
  ];
  const jaeger = spawn(programs.Jaeger, flags, { stdio: 'ignore', env: { JAEGER_DISABLED: 'true' } });
  defer(() => jaeger.kill('SIGKILL'));

  const bridge = await startApi(async ({ url, body }) => {
    if (url !== '/v1/traces') return [404, {}];
    const micro = (nanoseconds) => Number(BigInt(nanoseconds) / 1000n);
    const spans = JSON.parse(body).resourceSpans[0].scopeSpans[0].spans.map((span) => ({
      traceId: span.traceId,
      id: span.spanId,
      parentId: span.parentSpanId,
      name: span.name,
      localEndpoint: { serviceName: 'ledgerun' },
      timestamp: micro(span.startTimeUnixNano),
      duration: micro(span.endTimeUnixNano) - micro(span.startTimeUnixNano),
      tags: Object.fromEntries(span.attributes.map(({ key, value }) => [key, String(Object.values(value)[0])])),
    }));
    const response = await fetch(`http://${zipkin}/api/v2/spans`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(spans),
    }).catch(() => undefined);
    return [response?.ok ? 200 : 503, {}];
  });
  return {
    url: bridge.origin,
    requests: bridge.requests,
    spans: async (trace) => (await (await fetch(`http://${query}/api/traces/${trace}`)).json()).data[0].spans,
  };
}
