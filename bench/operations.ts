// What an operator feels: starting, asking, losing a worker, and runs that only wait.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createClient } from 'ledgerun/client';
import { startEmbeddedTemporal } from '../worker/temporal/embedded.js';
import { here } from './contender.js';
import { medianMs, msOf, until, verdict } from './measure.js';
import { median } from './workloads.js';

const [KILLS, BUSY_RUNS, WAITING_RUNS, IDLE_MS] = [5, 20, Number(process.env.BENCH_WAITING ?? 5000), 30_000];
const bin = here('../dist/cli/main.js');
const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
const env: NodeJS.ProcessEnv = { PATH: process.env.PATH, HOME: process.env.HOME, LEDGERUN_LOG_LEVEL: 'error' };
const rows: Record<string, { figure: number; target: string }> = {};
const note = (name: string, figure: number, limit: number): void => {
  rows[name] = { figure: +figure.toFixed(2), target: `at most ${limit} ${verdict(figure <= limit)}` };
};
const node = (...args: string[]): string =>
  execFileSync(process.execPath, args, { cwd: folder, env, encoding: 'utf8' });

async function start(...args: string[]): Promise<{ child: ChildProcess; url: string; token: string }> {
  const child = spawn(process.execPath, [bin, ...args, '--json', '--config', here('operations-config.ts')], {
    cwd: folder,
    env,
    stdio: ['ignore', 'pipe', 2],
  });
  return { child, ...JSON.parse(String((await once(child.stdout as NodeJS.ReadableStream, 'data'))[0])) };
}
const stop = ({ child }: { child: ChildProcess }, signal: NodeJS.Signals = 'SIGTERM'): unknown =>
  child.kill(signal) && once(child, 'exit');

let dev = await start('dev', '--port', '0');
const starts: number[] = [];
while (starts.length < 5) {
  await stop(dev);
  starts.push(await msOf(async () => (dev = await start('dev', '--port', '0'))));
}
note('a warm `dev` is ready, s', median(starts) / 1000, 3);
const own = createClient(dev);
const { id } = await own.runs.wait((await own.runs.launch({ agent: 'waiting', input: 'Go.' })).id);
const ratios: number[] = [];
for (const query of [['runs'], ['approvals'], ['show', id], ['events', id], ['report', id], ['stats']])
  ratios.push((await medianMs(15, () => node(bin, ...query))) / (await medianMs(15, () => node('-e', '0'))));
note('the slowest of six CLI queries, against a bare Node start', Math.max(...ratios), 4);
await stop(dev);

const { createDatabase, startPostgres } = await import(here('../test/support/postgres.ts'));
const [postgres, temporal] = await Promise.all([startPostgres(), startEmbeddedTemporal(join(folder, 'temporal'))]);
Object.assign(env, { LEDGERUN_DATABASE_URL: await createDatabase(postgres.url), TEMPORAL_ADDRESS: temporal.address });
const token = node(bin, 'tokens', 'create', 'bench', '--role', 'admin').trim();
const server = await start('serve', '--port', '0');
const client = createClient({ url: server.url, token });
const launch = async (agent: string): Promise<string> => (await client.runs.launch({ agent, input: 'Go.' })).id;

let worker = await start('worker');
const recoveries: number[] = [];
while (recoveries.length < KILLS) {
  // The runs begin while there is one worker, so that all of them are its own.
  const ids = await Promise.all(Array.from({ length: BUSY_RUNS }, () => launch('busy')));
  const next = await start('worker');
  await setTimeout(3000 + 1000 * Math.random());
  await stop(worker, 'SIGKILL');
  const killedAt = Date.now();
  const movedAt = async (run: string): Promise<number> => {
    for await (const { type, time } of client.runs.follow(run))
      if (type === 'call.prepared' && Date.parse(time) > killedAt) return Date.parse(time);
    return Number.POSITIVE_INFINITY;
  };
  recoveries.push(Math.max(...(await Promise.all(ids.map(movedAt)))) - killedAt);
  await client.runs.revokeAll({ agent: 'busy' });
  worker = next;
  await setTimeout(5000);
}
note(
  `the last of ${BUSY_RUNS} runs makes a call after a kill, s (worst of ${KILLS})`,
  Math.max(...recoveries) / 1000,
  6,
);

await stop(worker);
worker = await start('worker');
let left = WAITING_RUNS;
const launcher = async (): Promise<void> => {
  while (left-- > 0) await client.runs.wait(await launch('waiting'));
};
await Promise.all(Array.from({ length: 64 }, launcher));
await until(async () => (await client.stats()).complete);
const ps = (field: string): string =>
  execFileSync('ps', ['-o', `${field}=`, '-p', String(worker.child.pid)], { encoding: 'utf8' });
const cpuMs = (): number =>
  readFileSync(`/proc/${worker.child.pid}/stat`, 'utf8')
    .split(' ')
    .slice(13, 15)
    .reduce((ms, ticks) => ms + 10 * Number(ticks), 0);
await setTimeout(IDLE_MS / 2);
const before = cpuMs();
await setTimeout(IDLE_MS);
note(`${WAITING_RUNS} waiting runs: the worker's share of a core, %`, (100 * (cpuMs() - before)) / IDLE_MS, 3);
note(`${WAITING_RUNS} waiting runs: the worker's memory, MB`, Number(ps('rss')) / 1024, 512);

await Promise.all([stop(worker), stop(server)]);
await Promise.all([postgres.remove(), temporal.stop()]);
rmSync(folder, { recursive: true });
console.table(rows);
