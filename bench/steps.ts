// Bare durable steps: the gate beside DBOS.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Steps } from './bare-gate.js';
import { here, installPeers, startContender } from './contender.js';
import { median } from './workloads.js';

const ROUNDS = 9;
const WARM_UP_ROUNDS = 5;
const TARGET = 2;
const SIZE = { runs: 32, steps: 20, resultBytes: 500 };

installPeers();
const { createDatabase, startPostgres } = await import(here('../test/support/postgres.ts'));
const postgres = await startPostgres();
const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
const start = (script: string, ...args: string[]) =>
  startContender<{ made: number; seconds: number }>(process.execPath, script, args);
const dbos = await start('peer/dbos.js', await createDatabase(postgres.url));
const onSqlite = await start('bare-gate.ts', folder);
const onPostgres = await start('bare-gate.ts', folder, await createDatabase(postgres.url));
const rows = [
  { name: 'DBOS on PostgreSQL', contender: dbos, tool: 'read' },
  { name: 'gate on SQLite, reads', contender: onSqlite, tool: 'read', target: TARGET },
  { name: 'gate on SQLite, writes', contender: onSqlite, tool: 'write' },
  { name: 'gate on PostgreSQL, reads', contender: onPostgres, tool: 'read' },
  { name: 'gate on PostgreSQL, writes', contender: onPostgres, tool: 'write' },
].map((row) => ({ ...row, rates: [] as number[] }));

for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
  for (const { contender, tool, rates } of round % 2 ? rows : rows.toReversed()) {
    const { made, seconds } = await contender.measure({ ...SIZE, tool } as Steps);
    if (made !== SIZE.runs * SIZE.steps) throw new Error(`${made} steps were made.`);
    if (round >= 0) rates.push(made / seconds);
  }
}
for (const contender of [dbos, onSqlite, onPostgres]) contender.stop();
await postgres.remove();
rmSync(folder, { recursive: true, force: true });

const table = rows.map(({ name, rates, target }) => {
  const ratio = median(rates) / median(rows[0]?.rates as number[]);
  if (target && ratio < target) process.exitCode = 1;
  return [
    name,
    {
      'steps a second': Math.round(median(rates)),
      ratio: +ratio.toFixed(2),
      target: target ? `${target}x ${ratio >= target ? 'met' : 'MISSED'}` : '',
    },
  ];
});
console.table(Object.fromEntries(table));
