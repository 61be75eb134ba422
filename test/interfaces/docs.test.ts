import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { archived, exported } from '../support/exports.js';
import { bin, ledgerun, root, startNode } from '../support/processes.js';
import { startProvider } from '../support/provider.js';
import { agent, temporalAddress, test } from '../support/runtime.js';

const snippets = (page, language = 'ts') =>
  [...readFileSync(root + page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n([\\s\\S]*?)^\`\`\``, 'gm'))].map(
    ([, code]) => code,
  );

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
  const files = Object.fromEntries(
    pages.flatMap((page) => snippets(page)).map((code, index) => [`snippet${index}.ts`, code]),
  );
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

test('every snippet runs', async ({ folder, start, expect }) => {
  const runtime = await start(agent([], ['It is already refunded.'], { name: 'support' }));
  const { url, token } = runtime;
  const { id } = await runtime.run('support', 'Refund order 17');
  await archived(expect, runtime, id);
  const files = pages.flatMap((page) =>
    snippets(page).map((code, index) => [`${page.replace(/\W/g, '-')}${index}.ts`, code]),
  );
  // One process loads them all. A definition is checked when it is made.
  const all = files.map(
    ([name]) => `await import('./${name}').catch((error) => console.log('${name}', error.message));`,
  );
  project(folder, {
    ...Object.fromEntries(files),
    'all.ts': `${all.join('\n')}\nprocess.exit();`,
    'run.jsonl': await exported(runtime.client, id, { content: true }),
  });
  mkdirSync(join(folder, 'evals'));
  writeFileSync(join(folder, 'evals/refund.case.json'), snippets('docs/evaluation.md', 'json')[0]);
  const env = {
    LEDGERUN_URL: url,
    LEDGERUN_TOKEN: token,
    NO_COLOR: '1',
    WEBHOOK_SECRET: `whsec_${'a'.repeat(32)}`,
    JITI_FS_CACHE: 'false',
  };
  const { code, stdout } = await startNode([`${root}node_modules/.bin/jiti`, 'all.ts'], { cwd: folder, env }).exited;
  expect([code, stdout]).toEqual([0, 'true\ncompleted [] It is already refunded.\n']);
});

test('every command and option that the docs use exists', async ({ expect }) => {
  const lines = pages
    .flatMap((page) => snippets(page, 'sh'))
    .join('')
    .replace(/ # .*| -- .*/g, '');
  const used = new Map();
  for (const [, command, rest] of lines.matchAll(
    /\bledgerun ((?:tokens|tenants|keys|credentials|eval) (?:[a-z]+)(?=\s)|[a-z]+)(.*)/g,
  ))
    used.set(command, [...(used.get(command) ?? []), ...(rest.match(/ --[a-z-]+/g) ?? [])]);
  expect(used.size).toBeGreaterThan(20);
  for (const [command, options] of used) {
    const { stdout } = await ledgerun([...(command === 'eval' ? ['eval', 'run'] : command.split(' ')), '--help']);
    for (const word of [`Usage: ledgerun ${command}`, ...options]) expect(stdout, command).toContain(word);
  }
});
