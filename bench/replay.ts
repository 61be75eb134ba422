// Replaying runs, against making them with an instant model.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startTestRuntime } from 'ledgerun/testing';
import { loadConfig } from 'ledgerun/worker';
import { outboxEmptied, verdict } from './measure.js';

const [RUNS, AT_ONCE, TARGET] = [1000, 64, 5];
const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
const [folder, config] = [mkdtempSync(join(tmpdir(), 'ledgerun-bench-')), path('replay-config.ts')];
const runtime = await startTestRuntime(await loadConfig(config), { folder });

let left = RUNS;
const startedAt = performance.now();
const launcher = async (): Promise<void> => {
  while (left-- > 0)
    if ((await runtime.run('bench', 'Go.')).output !== 'Done.') throw new Error('A run did not complete.');
};
await Promise.all(Array.from({ length: AT_ONCE }, launcher));
const running = (performance.now() - startedAt) / 1000;
await outboxEmptied(runtime.trail);
await runtime.stop();

const replayedAt = performance.now();
const args = [path('../dist/cli/main.js'), 'replay', '--all', '--json', '--data', folder, '--config', config];
const { runs } = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' })) as {
  runs: { steps: number; histories: number }[];
};
const replaying = (performance.now() - replayedAt) / 1000;
if (runs.filter(({ steps, histories }) => steps > 0 && histories === 1).length !== RUNS)
  throw new Error('Not every run was replayed in full.');
if (!process.env.BENCH_PROFILE) rmSync(folder, { recursive: true });

const ratio = running / replaying;
console.table({
  '1,000 runs': {
    'running, s': +running.toFixed(1),
    'replaying, s': +replaying.toFixed(1),
    ratio: +ratio.toFixed(1),
    target: `${TARGET}x ${verdict(ratio >= TARGET)}`,
  },
});
