import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { startEmbeddedTemporal } from '../worker/temporal/embedded.js';
import { installPeers, startContender } from './contender.js';
import { verdict } from './measure.js';
import { type Measurement, median, workloads } from './workloads.js';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);

/** The server's timeout timers fire up to 10 s after a task. That work must not fall into the other's turn. */
const QUIET_MS = 11_000;

type Round = Record<keyof typeof workloads, Measurement>;

const figures: { name: string; target?: number; lowerIsBetter?: true; of(round: Round): number }[] = [
  { name: 'calls a second', target: 2, of: ({ throughput }) => throughput.calls / throughput.seconds },
  {
    name: '  until the last history is archived',
    of: ({ throughput }) => throughput.calls / throughput.settledSeconds,
  },
  { name: 'long run, seconds', target: 3, lowerIsBetter: true, of: ({ long }) => long.seconds },
  { name: 'long run, KB of history', target: 100, lowerIsBetter: true, of: ({ long }) => long.historyBytes / 1024 },
];

installPeers();

const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
const temporal = await startEmbeddedTemporal(join(folder, 'temporal'));
const contenders = [
  await startContender<Measurement>('ledgerun.ts', [temporal.address, join(folder, 'data')]),
  await startContender<Measurement>('peer/temporal-ai-sdk.js', [temporal.address]),
  await startContender<Measurement>('floor.ts', [temporal.address]),
];
const results: Round[][] = [[], [], []];

// Round 0 warms all up, and is not counted. They take turns at going first.
for (let round = 0; round <= ROUNDS; round++) {
  for (const index of round % 2 ? [0, 1, 2] : [2, 1, 0]) {
    const measured = {} as Round;
    // The long run goes first, or the timers that 64 runs leave behind would fire during it.
    for (const name of ['long', 'throughput'] as const) {
      const { runs, turns } = workloads[name];
      measured[name] = (await contenders[index]?.measure(workloads[name])) as Measurement;
      if (measured[name].calls !== runs * (2 * turns + 1))
        throw new Error(`${name}: ${measured[name].calls} calls were made.`);
    }
    await setTimeout(QUIET_MS);
    if (round > 0) results[index]?.push(measured);
    console.error(
      `round ${round}`,
      ['ledgerun', 'peer', 'floor'][index],
      figures.map(({ of }) => of(measured).toFixed(2)).join('  '),
    );
  }
}
for (const contender of contenders) contender.stop();
await temporal.stop();
rmSync(folder, { recursive: true, force: true });

console.log(`Median of ${ROUNDS} rounds. Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
const rows = figures.map(({ name, target, lowerIsBetter, of }) => {
  const [ours = 0, theirs = 0, floor = 0] = results.map((rounds) => median(rounds.map(of)));
  const ratio = lowerIsBetter ? theirs / ours : ours / theirs;
  return [
    name,
    {
      ledgerun: +ours.toFixed(2),
      '@temporalio/ai-sdk': +theirs.toFixed(2),
      ratio: +ratio.toFixed(2),
      target: target ? `${target}x ${verdict(ratio >= target)}` : '',
      floor: +floor.toFixed(2),
    },
  ];
});
console.table(Object.fromEntries(rows));
