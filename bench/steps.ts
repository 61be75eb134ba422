// Bare durable steps: the gate, alone and on Temporal, beside DBOS and Restate.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import getPort from 'get-port';
import which from 'which';
import type { Steps } from './bare-gate.js';
import { here, installPeers, startContender } from './contender.js';
import { verdict } from './measure.js';
import { median } from './workloads.js';

const ROUNDS = 9;
const WARM_UP_ROUNDS = 5;
const TARGET = 2;
const SIZE = { runs: 32, steps: 20, resultBytes: 500 };

type Made = { made: number; seconds: number };

// Restate's server asks GitHub for a newer release, and has no setting against that.
const offline = [which.sync('bwrap'), '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
installPeers();
const { createDatabase, startPostgres } = await import(here('../test/support/postgres.ts'));
const postgres = await startPostgres();
const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
const start = (script: string, ...args: string[]) => startContender<Made>(script, args);
const dbos = await start('peer/dbos.js', await createDatabase(postgres.url));
const ports = await Promise.all([1, 2, 3].map(async () => String(await getPort({ host: '127.0.0.1' }))));
const restate = await startContender<Made>('peer/restate.js', [join(folder, 'restate'), ...ports], offline);
const onTemporal = await start('bare-temporal.ts', join(folder, 'temporal'));
const onSqlite = await start('bare-gate.ts', folder);
const onPostgres = await start('bare-gate.ts', folder, await createDatabase(postgres.url));
const rows = [
  { name: 'DBOS on PostgreSQL', contender: dbos, tool: 'read' },
  { name: 'Restate', contender: restate, tool: 'read' },
  { name: 'gate on SQLite, reads', contender: onSqlite, tool: 'read', target: TARGET },
  { name: 'gate on SQLite, writes', contender: onSqlite, tool: 'write' },
  { name: 'gate on PostgreSQL, reads', contender: onPostgres, tool: 'read' },
  { name: 'gate on PostgreSQL, writes', contender: onPostgres, tool: 'write' },
  { name: 'ledgerun on Temporal, reads', contender: onTemporal, tool: 'read' },
  { name: 'ledgerun on Temporal, writes', contender: onTemporal, tool: 'write' },
].map((row) => ({ ...row, rates: [] as number[] }));

// Temporal's timers fire long after its tasks, and would fall into the others' turns.
for (const group of [rows.slice(0, -2), rows.slice(-2)]) {
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const { contender, tool, rates } of round % 2 ? group : group.toReversed()) {
      const { made, seconds } = await contender.measure({ ...SIZE, tool } as Steps);
      if (made !== SIZE.runs * SIZE.steps) throw new Error(`${made} steps were made.`);
      if (round >= 0) rates.push(made / seconds);
    }
  }
}
for (const contender of [dbos, restate, onTemporal, onSqlite, onPostgres]) contender.stop();
await postgres.remove();
rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

const table = rows.map(({ name, rates, target }) => {
  const ratio = median(rates) / median(rows[0]?.rates as number[]);
  return [
    name,
    {
      'steps a second': Math.round(median(rates)),
      ratio: +ratio.toFixed(2),
      target: target ? `${target}x ${verdict(ratio >= target)}` : '',
    },
  ];
});
console.table(Object.fromEntries(table));
