// Each feature through each interface, on both stores, at a usual size and at ten times that.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { startTestRuntime, type TestRuntime } from 'ledgerun/testing';
import { loadConfig } from 'ledgerun/worker';
import { type Browser, chromium } from 'playwright-core';
import which from 'which';
import { here } from './contender.js';
import { prose } from './features-config.js';
import { msOf, outboxEmptied, until, verdict } from './measure.js';

/** Ten times the input may take this many times as long, unless it is still too quick to feel. */
const [MAX_GROWTH, UNFELT_MS] = [15, 250];
const configFile = here('features-config.ts');

type Time = (name: string, work: () => unknown) => Promise<void>;
interface Scene extends TestRuntime {
  time: Time;
  size: number;
  folder: string;
  databaseUrl: string | undefined;
}

async function throughLibrary({
  time,
  size,
  client,
  run,
  trail,
  trajectory,
  fork,
}: Scene): Promise<{ id: string; tree: string; payer: string }> {
  const ids = { id: '', tree: '', payer: '' };
  const done = async (running: ReturnType<typeof run>): Promise<string> => {
    const { id, status, error } = await running;
    if (status === 'failed') throw new Error(`${id} failed: ${error}`);
    return id;
  };
  await time(
    'library: a run of 30 turns, with evidence',
    async () => (ids.id = await done(run('mixed', `${30 * size}`, { work: `T-${size}` }))),
  );
  await time('library: 10 sub-agents', async () => (ids.tree = await done(run('parent', `${10 * size}`))));
  await time('library: a workflow of 30 steps', () =>
    done(run('flow', JSON.stringify({ steps: 30 * size, tool: 'read' }))),
  );
  await time('library: an input of 400 KB', () => done(run('reader', prose(2, 5000 * size))));
  await time('library: 20 calls ask for approval', async () => {
    ids.payer = await done(run('payer', `${20 * size}`));
    await client.runs.wait(ids.payer, { until: ({ usage }) => usage.steps > 20 * size });
  });
  await time('library: a conversation of 10 messages', async () => {
    const id = await done(run('chat', 'Hello.'));
    for (let sent = 0; sent < 10 * size; sent++)
      await client.runs.send(id, prose(sent, 3)).then(() => client.runs.wait(id));
    await client.runs.close(id);
  });
  await time('library: a streamed answer of 100 lines', async () => {
    for await (const _ of client.runs.stream(
      (await client.runs.launch({ agent: 'talker', input: `${100 * size}` })).id,
    ));
  });
  await outboxEmptied(trail);
  await time('library: trajectory', () => trajectory(ids.id));
  await time('library: fork', () => fork(ids.id, { at: `${15 * size}` }));
  await outboxEmptied(trail);
  return ids;
}

async function throughHttp({ time, size, client }: Scene, id: string, tree: string): Promise<void> {
  const { runs } = client;
  const reads: Record<string, () => unknown> = {
    events: () => runs.events(id, { limit: 1000 }),
    operations: () => runs.operations(id, { limit: 1000 }),
    timeline: () => runs.timeline(id),
    report: () => runs.report(id),
    'report of a tree': () => runs.report(tree),
    provenance: () => runs.provenance(id),
    moment: () => runs.moment(id, `${30 * size}`),
    diff: () => runs.diff(id, tree),
    export: async () => buffer(await runs.export(id, { content: true })),
    verify: () => client.verify({ run: id }),
    approvals: () => client.approvals.list({ status: 'pending', limit: 1000 }),
    writes: () => client.writes.list({ limit: 10 * size }),
    who: () => client.who('vendor', { limit: 10 * size }),
    stats: () => client.stats(),
  };
  for (const [name, read] of Object.entries(reads)) await time(`HTTP: ${name}`, read);
}

async function throughCli({ time, folder, databaseUrl, url, token }: Scene, id: string, tree: string): Promise<void> {
  const env = { PATH: process.env.PATH, LEDGERUN_DATA: folder, LEDGERUN_DATABASE_URL: databaseUrl ?? '' };
  const remote = { ...env, LEDGERUN_URL: url, LEDGERUN_TOKEN: token };
  const cli = (...args: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)(process.execPath, [here('../dist/cli/main.js'), ...args], { env: remote, maxBuffer: 2 ** 30 });
  const [file, key] = [join(folder, 'run.jsonl'), (await cli('keys', 'public')).stdout.trim()];
  const commands: Record<string, string[]> = {
    show: ['show', id],
    'show of a tree': ['show', tree],
    events: ['events', id],
    approvals: ['approvals'],
    report: ['report', id],
    export: ['export', id, '--content', '--out', file],
    'verify a file': ['verify', file, '--key', key],
    diff: ['diff', id, file],
    replay: ['replay', id, '--config', configFile],
  };
  for (const [name, args] of Object.entries(commands)) await time(`CLI: ${name}`, () => cli(...args));
}

async function throughConsole({ time, url, signInLink }: Scene, browser: Browser, id: string): Promise<void> {
  const page = await browser.newPage();
  await page.goto(signInLink());
  await page.getByRole('heading', { name: 'Inbox' }).waitFor();
  const tabs = ['timeline', 'conversation', 'report', 'changes', 'provenance', 'events'];
  const places = [
    ['runs', 'runs'],
    ['overview', 'overview'],
    ['inbox', 'inbox'],
    ...tabs.map((tab) => [tab, `runs/${id}/${tab}`]),
  ];
  const painted =
    '(async () => { do await new Promise((done) => requestAnimationFrame(() => setTimeout(done))); while (document.body.textContent.includes("Loading…")); })()';
  for (const [name, place] of places)
    await time(`console: ${name}`, () => page.goto(`${url}/#/${place}`).then(() => page.evaluate(painted)));
  await page.close();
}

async function decisions({ time, client, trail }: Scene, id: string, payer: string): Promise<void> {
  const { runs, approvals } = client;
  const approveAll = async (run: string): Promise<void> => {
    await runs.wait(run);
    for (const { id, digest } of (await approvals.list({ run, status: 'pending', limit: 1000 })).approvals)
      await approvals.approve(id, { digest });
    await runs.wait(run, { until: () => false });
  };
  await time('HTTP: approve those 20 calls, to the end', () => approveAll(payer));
  await time('HTTP: undo its 10 writes', async () => approveAll((await runs.undo(id)).id));
  await outboxEmptied(trail);
  await time('HTTP: erase', () => client.erase({ run: id }));
}

const { createDatabase, startPostgres } = await import(here('../test/support/postgres.ts'));
const postgres = await startPostgres();
const browser = await chromium.launch({
  executablePath: which.sync('chromium'),
  args: ['--disable-background-networking'],
});
const rows: Record<string, Record<string, number | string>> = {};
for (const [store, databaseUrl] of [['SQLite'], ['PostgreSQL', await createDatabase(postgres.url)]]) {
  const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
  const runtime = await startTestRuntime(await loadConfig(configFile), { folder, databaseUrl });
  // The first pass warms up, and the second overwrites its figures.
  for (const size of [1, 1, 10]) {
    const time: Time = async (name, work) => {
      const row = { ...rows[name], [`${store} ${size}x`]: Math.round(await msOf(work)) };
      const [small, large] = [row[`${store} 1x`], row[`${store} 10x`]] as [number, number];
      rows[name] =
        large > Math.max(UNFELT_MS, MAX_GROWTH * small) ? { ...row, [`at most ${MAX_GROWTH}x`]: verdict(false) } : row;
    };
    const scene = { ...runtime, time, size, folder, databaseUrl };
    const { id, tree, payer } = await throughLibrary(scene);
    await until(async () => (await runtime.client.stats()).complete);
    await throughHttp(scene, id, tree);
    await throughCli(scene, id, tree);
    await throughConsole(scene, browser, id);
    await decisions(scene, id, payer);
  }
  await runtime.stop();
  rmSync(folder, { recursive: true });
}
await Promise.all([browser.close(), postgres.remove()]);
console.log('Milliseconds.');
console.table(rows);
