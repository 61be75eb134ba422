// What `ledgerun verify FILE` costs, against parsing and hashing the same lines. Each runs as a process of its own.
import { execFileSync } from 'node:child_process';
import { createWriteStream, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { defineAgent, defineTool } from 'ledgerun';
import { z } from 'zod';
import { exportRun } from '../dist/trail/export/write.js';
import { Trail } from '../dist/trail/trail.js';
import { longRun } from './bare-runs.js';
import { verdict } from './measure.js';
import { median } from './workloads.js';

const [EVENTS, MAX_RATIO, MAX_MB, ROUNDS] = [1_000_000, 4, 200, 3];
const FLOOR = `
  const lines = readline.createInterface(fs.createReadStream(process.argv[1]));
  lines.on('line', (line) => JSON.parse(line) && crypto.hash('sha256', line));`;
const PEAK = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
const file = join(folder, 'export.jsonl');
const trail = await Trail.open({ database: join(folder, 'ledgerun.db'), keyFile: join(folder, 'keys.json') });
const read = defineTool({
  name: 'read',
  description: '',
  input: z.object({ step: z.number() }),
  effect: 'read',
  run: ({ step }) => step,
});
const config = { agents: [defineAgent({ name: 'bench', external: true, tools: [read], budget: { steps: EVENTS } })] };
const sealer = setInterval(() => void trail.log.seal(), 1000);
const id = await longRun(trail, config, EVENTS, (step) => ({ name: 'read', args: { step } }));
clearInterval(sealer);
const startedAt = performance.now();
await pipeline(await exportRun(trail, id, { since: [] }), createWriteStream(file));
const exportSeconds = (performance.now() - startedAt) / 1000;
const key = trail.log.signers[0]?.text as string;
await trail.close();

function measure(...args: string[]): { seconds: number; mb: number } {
  const startedAt = performance.now();
  const output = execFileSync(process.execPath, ['--import', PEAK, ...args], { encoding: 'utf8' });
  return { seconds: (performance.now() - startedAt) / 1000, mb: Number(output.trim().split('\n').at(-1)) / 1024 };
}

const bin = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const rounds = Array.from({ length: ROUNDS }, () => ({
  floor: measure('-e', FLOOR, file),
  ours: measure(bin, 'verify', file, '--key', key),
}));
const [floor = 0, ours = 0] = (['floor', 'ours'] as const).map((name) =>
  median(rounds.map((round) => round[name].seconds)),
);
const mb = Math.max(...rounds.map((round) => round.ours.mb));
const isMet = ours / floor <= MAX_RATIO && mb < MAX_MB;
console.table({
  'a million events': {
    'file, MB': Math.round(statSync(file).size / 2 ** 20),
    'export, s': +exportSeconds.toFixed(1),
    'parse and hash, s': +floor.toFixed(1),
    'verify, s': +ours.toFixed(1),
    ratio: +(ours / floor).toFixed(2),
    'peak, MB': Math.round(mb),
    target: `at most ${MAX_RATIO}x, under ${MAX_MB} MB ${verdict(isMet)}`,
  },
});
rmSync(folder, { recursive: true });
