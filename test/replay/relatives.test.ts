import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient } from 'ledgerun/client';
import { startTestRuntime } from 'ledgerun/testing';
import { loadConfig } from 'ledgerun/worker';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { planFork } from '../../replay/fork.js';
import { fromStore } from '../../replay/sources.js';
import { exported } from '../support/exports.js';
import { ledgerun, root } from '../support/processes.js';
import { temporalAddress } from '../support/runtime.js';

const IBAN = 'DE02120300000000202051';
const cwd = mkdtempSync(join(tmpdir(), 'ledgerun-test-'));
// The finder marks a value, which reaches the payer through their parent.
const config = `
import { defineAgent, defineConfig, defineTool, sensitive } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from ${JSON.stringify(`${root}node_modules/zod/index.js`)};

const look = defineTool({ name: 'look', description: 'Look.', effect: 'read', input: z.object({}),
  output: z.object({ iban: sensitive(z.string()), owner: sensitive(z.string()), age: sensitive(z.number()) }),
  run: () => ({ iban: '${IBAN}', owner: 'customer-17', age: 42 }) });
const finder = defineAgent({ name: 'finder', tools: [look],
  model: scriptedModel([{ tool: 'look', args: {} }, ({ results }) => results[0].iban]) });
const payer = defineAgent({ name: 'payer',
  instructions() { if (process.env.BREAK) throw new Error('No plan for ${IBAN}'); return 'Pay.'; },
  model: scriptedModel([(process.env.VERB ?? 'Paid') + ' ${IBAN}.']) });
export default defineConfig({ agents: [defineAgent({ name: 'lead', agents: [finder, payer], model: scriptedModel([
  { tool: 'finder', args: { task: 'Look.' } },
  ({ results }) => ({ tool: 'payer', args: { task: 'Pay ' + results[0] } }),
  'Done.',
]) })] });`;
const ids = {};
let runtime = null;

const cli = (args, env = {}) => ledgerun(args, { cwd, env });
const remote = (...args) => cli(args, { LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: runtime.token });

beforeAll(async () => {
  writeFileSync(join(cwd, 'ledgerun.config.ts'), config);
  runtime = await startTestRuntime(await loadConfig(join(cwd, 'ledgerun.config.ts')), {
    temporalAddress,
    folder: join(cwd, '.ledgerun'),
  });
  await runtime.run('lead', 'Go.');
  for (const { agent, id } of (await runtime.client.runs.list({})).runs) ids[agent] = id;
  const archiving = () => runtime.trail.database.sql.selectFrom('outbox').select('id').execute();
  await vi.waitUntil(async () => (await archiving()).length === 0, { timeout: 30_000 });
});
afterAll(async () => {
  await runtime?.stop();
  rmSync(cwd, { recursive: true, force: true });
});

test("a fork of a sub-agent's run masks what its relatives have marked", async () => {
  const { stdout, stderr } = await cli(['fork', ids.payer, '--at', '1', '--json'], { VERB: 'Credited' });
  expect(stdout, stderr).not.toContain(IBAN);
  const { id, b } = JSON.parse(stdout);
  expect(b).toMatchObject({ input: 'Pay [masked]', output: 'Credited [masked].' });
  expect((await cli(['show', id, '--at', '1'])).stdout).toContain('Pay [masked]');
});

test('a fork that was revealed by a server is masked afterwards', async () => {
  const { stdout, stderr } = await remote('fork', ids.payer, '--at', '1', '--json', '--reveal');
  expect(stdout, stderr).toContain(IBAN);
  expect((await cli(['show', JSON.parse(stdout).id, '--at', '1'])).stdout).toContain('Pay [masked]');
});

test('a revealed export is shown masked unless it is revealed again', async () => {
  const client = createClient({ ...runtime, reveal: true });
  writeFileSync(join(cwd, 'lead.jsonl'), await exported(client, ids.lead, { content: true }));
  const shown = await Promise.all([[], ['--reveal']].map((flag) => cli(['show', 'lead.jsonl', '--at', '2', ...flag])));
  expect(shown.map(({ stdout }) => stdout.match(/\[masked\]|DE02\d+/)?.[0])).toEqual(['[masked]', IBAN]);
});

test("a replay masks the errors of today's code", async () => {
  expect((await cli(['replay', ids.payer], { BREAK: '1' })).stdout).toContain('fail: No plan for [masked]');
});

test('a fork is given no marked value that its run never saw', async () => {
  const [lead, payer] = await Promise.all([ids.lead, ids.payer].map((id) => fromStore(runtime.trail, id)));
  expect(lead.marked).toContainEqual(['owner', 'customer-17']);
  expect((await planFork(payer, { at: '1' })).played.marked).toEqual([['iban', IBAN]]);
});

describe("once a relative's marked values are erased", () => {
  beforeAll(() => runtime.client.erase({ run: ids.finder }));

  test('a replay compares what it can read, and takes no mask for a difference', async () => {
    const replays = await Promise.all([
      cli(['replay', ids.payer, '--json']),
      remote('replay', ids.payer, '--json', '--reveal'),
      remote('replay', ids.payer, '--json'),
    ]);
    expect(replays.map(({ code, stdout }) => ({ code, ...JSON.parse(stdout).runs[0] }))).toMatchObject([
      { code: 0, status: 'same', steps: 1 },
      { code: 0, status: 'same', steps: 1 },
      { code: 1, status: 'skipped', message: expect.stringContaining('--reveal') },
    ]);
  });

  test('there is no fork or case, and no diff of masks alone', async () => {
    const [noCopy, blank] = ['could not mask them', `All of ${ids.payer} is masked`].map((text) =>
      expect.stringContaining(text),
    );
    const commands = await Promise.all([
      cli(['fork', ids.payer, '--at', '1']),
      remote('fork', ids.payer, '--at', '1', '--reveal'),
      cli(['eval', 'add', ids.payer]),
      cli(['diff', ids.payer, ids.payer]),
    ]);
    expect(commands).toMatchObject([noCopy, noCopy, noCopy, blank].map((stderr) => ({ code: 1, stderr })));
    await expect(runtime.client.runs.fork(ids.payer, { at: '1' })).rejects.toMatchObject({ message: noCopy });
    await expect(runtime.client.runs.diff(ids.payer, ids.payer)).rejects.toMatchObject({ message: blank });
    expect(await cli(['diff', ids.payer, ids.payer, '--reveal'])).toMatchObject({ code: 0 });
  });
});
