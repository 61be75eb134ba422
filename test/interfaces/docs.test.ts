import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bin, ledgerun, root, startNode } from '../support/processes.js';
import { startProvider } from '../support/provider.js';
import { agent, temporalAddress, test } from '../support/runtime.js';

const snippets = (page) =>
  [...readFileSync(root + page, 'utf8').matchAll(/^```ts\n([\s\S]*?)^```/gm)].map(([, code]) => code);

/** A project that has installed ledgerun, with `files`. */
function project(folder, files) {
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/ledgerun'));
  for (const name of ['zod', 'stripe', 'ai', '@ai-sdk', '@types', '@temporalio'])
    symlinkSync(`${root}node_modules/${name}`, join(folder, 'node_modules', name));
  for (const [name, text] of Object.entries({ 'package.json': '{"type":"module"}', ...files }))
    writeFileSync(join(folder, name), text);
}

const pages = [
  'README.md',
  ...readdirSync(`${root}docs`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

test('every snippet in the docs type-checks against the built package', async ({ folder, expect }) => {
  const files = Object.fromEntries(pages.flatMap(snippets).map((code, index) => [`snippet${index}.ts`, code]));
  project(folder, files);
  const options = [
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--target',
    'es2023',
    '--types',
    'node',
  ];
  const tsc = startNode([`${root}node_modules/typescript/bin/tsc`, ...options, ...Object.keys(files)], { cwd: folder });
  expect(await tsc.exited).toMatchObject({ code: 0, stdout: '' });
});

test("the README's agent refunds an order once it is approved", async ({ folder, defer, expect }) => {
  const outputs = [
    { type: 'function_call', id: 'fc_1', call_id: 'call_1', name: 'list_refunds', arguments: '{}' },
    { type: 'function_call', id: 'fc_2', call_id: 'call_2', name: 'refund', arguments: '{"order":"17"}' },
    {
      type: 'message',
      role: 'assistant',
      id: 'msg_1',
      content: [{ type: 'output_text', text: 'Done.', annotations: [] }],
    },
  ];
  const provider = await startProvider((_, number) => ({
    id: 'resp',
    created_at: 1,
    output: [outputs[number - 1]],
    usage: { input_tokens: 1, output_tokens: 1 },
  }));
  project(folder, { 'ledgerun.config.ts': snippets('README.md')[0] });
  const options = {
    cwd: folder,
    env: { OPENAI_BASE_URL: provider.baseURL, OPENAI_API_KEY: 'stand-in', TEMPORAL_ADDRESS: temporalAddress },
  };
  const dev = startNode([bin, 'dev', '--port', '0'], options);
  defer(() => dev.kill('SIGTERM'));
  await dev.ready();
  const run = startNode([bin, 'run', 'support', 'Refund order 17'], options);
  await expect.poll(() => run.output.stderr).toMatch(/ledgerun approve apr_\w+/);
  await ledgerun(['approve', /apr_\w+/.exec(run.output.stderr)[0]], options);
  expect(await run.exited).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(readFileSync(join(folder, 'refunds.txt'), 'utf8')).toBe('17\n');
});

test('the snippets for testing and for the client run', async ({ folder, start, expect }) => {
  const { url, token } = await start(agent([], ['Hi.'], { name: 'support' }));
  project(folder, { 'testing.js': snippets('docs/agents.md')[0], 'client.js': snippets('docs/reference.md')[0] });
  const run = (file) =>
    startNode([file], { cwd: folder, env: { LEDGERUN_URL: url, LEDGERUN_TOKEN: token, NO_COLOR: '1' } }).exited;
  expect(await run('testing.js')).toMatchObject({ code: 0, stderr: '' });
  expect((await run('client.js')).stdout).toBe('completed [] Hi.\n');
});
