import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from 'ledgerun/client';
import { Trail } from '../../trail/trail.js';
import { startEmbeddedTemporal } from '../../worker/temporal/embedded.js';
import { query } from '../chaos/journal-faults.js';
import { startMcpServer } from '../support/mcp-server.js';
import { ledgerun, root } from '../support/processes.js';
import { project } from '../support/project.js';
import { agent, onBothStores, temporalAddress, test } from '../support/runtime.js';

async function doctor(cwd, env, ...args) {
  const { code, stdout } = await ledgerun(['doctor', '--json', ...args], { cwd, env });
  return {
    code,
    said: JSON.parse(stdout)
      .checks.map(({ status, check, detail }) => `${status} ${check}: ${detail}`)
      .join('\n'),
  };
}

test('doctor names every fault of a set-up at once, each with its fix', async ({ folder, defer, expect }) => {
  await project({ folder, defer });
  writeFileSync(
    join(folder, 'bad.ts'),
    `import { defineAgent, defineConfig, defineCredential } from 'ledgerun';
     import { scriptedModel } from 'ledgerun/testing';
     const vendor = defineCredential({ name: 'vendor', externalPrincipal: 'prod', origin: 'https://vendor.example', secret: { env: 'VENDOR_TOKEN' } });
     export default defineConfig({ agents: [
       defineAgent({ name: 'priced', model: scriptedModel([]), budget: { usd: 1 } }),
       defineAgent({ name: 'own', workflow: 'missing' }),
       defineAgent({ name: 'coder', external: true, credentials: [vendor] }),
     ] });`,
  );
  const env = {
    LEDGERUN_DATABASE_URL: 'postgres://me:hunter2@127.0.0.1:1/db',
    TEMPORAL_ADDRESS: temporalAddress,
    TEMPORAL_NAMESPACE: 'none',
  };
  const { code, said } = await doctor(folder, env, '--config', 'bad.ts');
  expect(code).toBe(1);
  for (const line of [
    /^problem workflows: .*Set the config's `workflows`/m,
    /^problem credential vendor: Set VENDOR_TOKEN/m,
    /^problem agent priced: .*`prices`/m,
    /^problem store: .*LEDGERUN_DATABASE_URL/m,
    /^warning keys: .*LEDGERUN_KEY_FILE/m,
    /^problem temporal: .*TEMPORAL_NAMESPACE/m,
  ])
    expect(said).toMatch(line);
  expect(said).not.toContain('hunter2');
  const unstartable = await doctor(folder, { LEDGERUN_KEY_FILE: 'bad.ts', TEMPORAL_PROFILE: 'prod' });
  expect(unstartable.said).toMatch(/^problem store: .*not a ledgerun key file.*\nproblem temporal: .*profiles/m);
});

test('doctor tries MCP servers and the issuer, and uses no locked credential', async ({ folder, start, expect }) => {
  const server = await startMcpServer([{ name: 'look' }]);
  const runtime = await start(agent([]), { folder: join(folder, '.ledgerun') });
  writeFileSync(
    join(folder, 'ledgerun.config.ts'),
    `import { defineAgent, defineCredential, mcpTools } from 'ledgerun';
     import { scriptedModel } from 'ledgerun/testing';
     const credential = (name, secret) => defineCredential({ name, externalPrincipal: name, origin: '${server.origin}', secret });
     const tools = [
       { name: 'misspelt', command: [process.execPath, '${root}test/support/stdio-server.js'], only: ['wrte', 'crash'] },
       { name: 'absent', command: ['./absent'] },
       { name: 'remote', url: '${server.url}', credential: credential('vendor', { env: 'VENDOR_TOKEN' }) },
       { name: 'filed', url: '${server.url}', credential: credential('filed', { file: 'absent' }) },
     ].flatMap((options) => mcpTools(options));
     export default {
       agents: [defineAgent({ name: 'agent', model: scriptedModel([]), tools })],
       oidc: { issuer: '${server.origin}', audience: 'ledgerun', roles: () => [] },
     };`,
  );
  const env = { VENDOR_TOKEN: 'marker-token', TEMPORAL_ADDRESS: temporalAddress };
  const { said } = await doctor(folder, env);
  for (const line of [
    /^problem credential filed: Put the secret into absent/m,
    /^warning mcp misspelt: .*no tool wrte\./m,
    /^problem mcp absent: .*Check its command.*ENOENT/m,
    /^ok mcp remote: It lists 1 tool/m,
    /^problem oidc: .*`oidc.issuer`/m,
  ])
    expect(said).toMatch(line);
  await runtime.client.credentials.lock({ all: true });
  server.requests.length = 0;
  expect((await doctor(folder, env)).said).toMatch(/^ok mcp remote: It was not tried/m);
  expect(JSON.stringify(server.requests)).not.toContain('marker-token');
});

test('doctor names the runs that a change of config, task queue or Temporal has stranded', async ({
  folder,
  defer,
  expect,
}) => {
  const env = { TEMPORAL_ADDRESS: temporalAddress };
  const { begin, json } = await project({ folder, defer }, env);
  const dev = await begin('dev', '--port', '0');
  const { id } = await json('run', 'notes', 'Buy milk', '--detach');
  await createClient(dev).runs.wait(id);
  expect(await doctor(folder, env)).toMatchObject({ code: 0 });
  writeFileSync(join(folder, 'other.ts'), "export default { agents: [{ name: 'other', external: true }] };");
  const { said } = await doctor(folder, { ...env, LEDGERUN_TASK_QUEUE: 'other' }, '--config', 'other.ts');
  expect(said).toMatch(new RegExp(`no agent notes.*${id}\\n.*on the task queue "ledgerun-.*${id}`));
  const empty = await startEmbeddedTemporal(join(folder, 'empty'));
  defer(empty.stop);
  expect((await doctor(folder, { TEMPORAL_ADDRESS: empty.address })).said).toMatch(
    new RegExp(`has no workflow.*${id}`),
  );
});

onBothStores('doctor', (database) => {
  test('changes nothing, and tells a sound installation from a split one', async ({ folder, defer, expect }) => {
    const url = await database();
    const env = { LEDGERUN_DATABASE_URL: url, TEMPORAL_ADDRESS: temporalAddress };
    const { begin } = await project({ folder, defer }, env);
    expect(await doctor(folder, env)).toMatchObject({
      code: 0,
      said: expect.stringMatching(/^ok store: The (first|next) start/m),
    });
    expect(existsSync(join(folder, '.ledgerun'))).toBe(false);
    if (url) expect(await query(url, "select from pg_tables where schemaname = 'public'")).toEqual([]);

    await begin('worker');
    await expect
      .poll(() => doctor(folder, env))
      .toMatchObject({ code: 0, said: expect.stringMatching(/^ok workers: 1 worker/m) });
    expect((await doctor(folder, { ...env, LEDGERUN_TASK_QUEUE: 'other' })).said).toMatch(
      /^problem workers: .*the same TEMPORAL_ADDRESS/m,
    );
    chmodSync(join(folder, '.ledgerun/keys.json'), 0o644);
    expect(await doctor(folder, env)).toMatchObject({
      code: 1,
      said: expect.stringMatching(/^problem store: .*chmod 600/m),
    });
  });
});

test('a config may use path aliases and load secrets, and may not move the store', async ({ folder, expect }) => {
  const files = {
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./*"] } } }',
    'agents.ts': "export const agents = [{ name: 'agent', external: true }];",
    'ledgerun.config.ts': "import { agents } from '@/agents';\nprocess.loadEnvFile();\nexport default { agents };",
    '.env': 'VENDOR_TOKEN=a',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  expect((await doctor(folder, {})).code).toBe(0);
  writeFileSync(join(folder, '.env'), 'LEDGERUN_KEY_FILE=other.json');
  expect((await doctor(folder, {})).said).toMatch(/^problem config: .*It sets LEDGERUN_KEY_FILE/m);
});

test.for(['p@ss#w/rd', 'pa/ss', 'p@s/s', 'pa?ss', 'p@ss?word', '12/sec?ret'])(
  'a password such as %s is refused, and not shown',
  async (password, { expect }) => {
    await expect(Trail.open({ database: `postgres://me:${password}@127.0.0.1:1/db`, keyFile: '' })).rejects.toThrow(
      /^The database's URL has .* in a password or name\. Percent-encode it/,
    );
  },
);
