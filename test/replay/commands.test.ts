import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { startTestRuntime } from 'ledgerun/testing';
import { loadConfig } from 'ledgerun/worker';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { startApi } from '../support/api.js';
import { exported } from '../support/exports.js';
import { bin, ledgerun, startNode } from '../support/processes.js';
import { temporalAddress } from '../support/runtime.js';
import { writeShop } from '../support/shop.js';

const IBAN = 'DE02120300000000202051';
const cwd = mkdtempSync(join(tmpdir(), 'ledgerun-test-'));
const vendor = await startApi();
const ids = {};
const cli = (change, ...args) => ledgerun(args, { cwd, env: { CHANGE: change } });
const json = async (change, ...args) => {
  const { stdout, stderr } = await cli(change, ...args, '--json');
  expect(stdout, stderr).not.toContain(IBAN);
  return JSON.parse(stdout || JSON.stringify(stderr));
};

// Two runs are recorded, and then their server stops.
beforeAll(async () => {
  writeShop(cwd, vendor.origin);
  const runtime = await startTestRuntime(await loadConfig(join(cwd, 'ledgerun.config.ts')), {
    temporalAddress,
    folder: join(cwd, '.ledgerun'),
  });
  for (const agent of ['support', 'batch']) {
    ids[agent] = (await runtime.run(agent, 'Refund order 1.')).id;
    const archiving = () => runtime.trail.database.sql.selectFrom('outbox').select('id').execute();
    await vi.waitUntil(async () => (await archiving()).length === 0, { timeout: 30_000 });
    writeFileSync(join(cwd, `${agent}.jsonl`), await exported(runtime.client, ids[agent], { content: true }));
  }
  writeFileSync(
    join(cwd, 'history.json'),
    historyToJSON(await runtime.temporal.client.workflow.getHandle(ids.batch).fetchHistory()),
  );
  await runtime.stop();
  vendor.requests.length = 0;
});
afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test('runs, exports and a history file replay without a server, also under a debugger', async () => {
  const [all, files, debugged] = await Promise.all([
    json('', 'replay', '--all'),
    json('', 'replay', 'support.jsonl', 'batch.jsonl', 'history.json'),
    startNode(['--inspect=127.0.0.1:0', bin, 'replay', ids.support, '--recorded'], { cwd, env: { CHANGE: 'prompt' } })
      .exited,
  ]);
  const checked = ({ runs }) =>
    runs
      .map(({ agent, status, steps, histories, message }) => `${agent} ${status} ${steps} ${histories}${message}`)
      .sort();
  expect(checked(all)).toEqual(['batch same 3 2', 'helper same 1 1', 'helper same 1 1', 'support same 7 1']);
  expect(checked(files)).toEqual(['batch same 2 1', ...checked(all)]);
  expect(debugged).toMatchObject({ code: 0, stdout: expect.stringContaining('2 runs: 2 the same') });
  expect(vendor.requests).toEqual([]);
});

test.concurrent.for([
  ['prompt', 'support', 'support', '1', /-Be kind\.\n\+Be curt\./],
  ['schema', 'support', 'support', '1', /-.*"number"\n\+.*"string"/],
  ['rule', 'support', 'support', '2.1', /-.*"allowed"\n\+.*"denied"/],
  ['child', 'support', 'helper', '1', /\+Be long/],
  ['order', 'batch', 'batch', '2', /-.*"refund"[\s\S]*\+.*"helper"/],
])('a change of the %s is reported at its step', async ([change, run, agent, step, diff], { expect }) => {
  const { ok, runs } = await json(change, 'replay', ids[run]);
  expect([ok, runs.filter(({ status }) => status !== 'same')]).toMatchObject([
    false,
    [{ agent, step, diff: expect.stringMatching(diff) }],
  ]);
});

test('a step shows the exact prompt and what was spent', async () => {
  const { prompt, usage, operation } = await json('', 'show', ids.support, '--at', '2.1');
  expect([operation.args, usage.steps, prompt.instructions]).toEqual([
    { iban: '[masked]', usd: 10 },
    3,
    'Help.\nBe kind.',
  ]);
  expect(prompt.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  expect(await cli('', 'show', ids.support, '--at', '9')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('from 1 to 4'),
  });
});

test('a fork and an evaluation try other code, and reach no vendor', async () => {
  const fork = await json('', 'fork', ids.support, '--at', '2', '--model', 'generous');
  expect(fork.pairs.slice(0, 4).map(({ b }) => b.played)).toEqual(['recorded', 'recorded', undefined, 'simulated']);
  expect(fork.pairs[fork.partsAt]).toMatchObject({
    a: { step: '2.1' },
    b: { args: { usd: 20 } },
    changed: ['args', 'result'],
  });
  expect((await cli('', 'diff', 'support.jsonl', fork.id)).stdout).toMatch(
    /They part at step 2\.1\.[\s\S]*refund \[simulated\]/,
  );

  const baseline = () => readFileSync(join(cwd, 'base.json'), 'utf8');
  const { file } = await json('', 'eval', 'add', ids.support, '--name', 'Refund <1>');
  expect(readFileSync(join(cwd, file), 'utf8')).not.toContain(IBAN);
  const [down, collector] = await Promise.all([startApi(() => [503, {}]), startApi()]);
  const evaluate = ({ origin }, ...args) =>
    ledgerun(['eval', ...args], {
      cwd,
      env: { CHANGE: '', OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_HEADERS: 'x-key=a%20b' },
    });
  expect(await evaluate(down, '--repeat', '2', '--save-baseline', 'base.json')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/\[2\/2\][\s\S]*Cannot export spans.*503/),
  });
  const saved = baseline();
  expect(
    await evaluate(
      collector,
      '--model',
      'generous',
      '--baseline',
      'base.json',
      '--save-baseline',
      'base.json',
      '--junit',
      'junit.xml',
    ),
  ).toMatchObject({ code: 1, stdout: expect.stringContaining('1 regression in') });
  expect(baseline()).toBe(saved);
  expect(collector.requests.at(-1)).toMatchObject({
    headers: { 'x-key': 'a b' },
    body: expect.stringContaining('"evaluate '),
  });
  expect(readFileSync(join(cwd, 'junit.xml'), 'utf8')).toMatch(
    /<testcase classname="Refund &#60;1&#62;" name="writes"><failure message="0% passed/,
  );
  expect(vendor.requests).toEqual([]);
});

test('an erasure reaches the forks in the lab', async () => {
  const fork = await json('', 'fork', ids.support, '--at', '1');
  const runtime = await startTestRuntime(await loadConfig(join(cwd, 'ledgerun.config.ts')), {
    temporalAddress,
    folder: join(cwd, '.ledgerun'),
  });
  onTestFinished(runtime.stop);
  const [helper] = (await runtime.client.runs.list({ under: ids.support })).runs;
  const lab = { folder: join(cwd, '.ledgerun/lab'), runs: expect.arrayContaining([fork.id]), left: null };
  expect(helper.agent).toBe('helper');
  expect((await json('', 'erase', helper.id, '--dry-run')).copies).toEqual([lab]);
  expect((await json('', 'erase', ids.support)).copies).toEqual([lab]);
  await runtime.stop();
  expect((await cli('', 'show', fork.id, '--at', '1')).stderr).toMatch(/is erased/);
});
