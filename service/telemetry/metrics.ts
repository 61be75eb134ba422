import { Counter, Gauge, Registry } from 'prom-client';
import type { Figure } from '../../core/schemas/overview.js';
import { runsIn } from '../../trail/queries/queries.js';
import { readStats } from '../../trail/queries/stats.js';
import { type Context, scopeOf } from '../context.js';
import { getStatus } from './overview.js';

const COUNTERS: Record<Figure, [name: string, help: string, unit: number]> = {
  calls: ['calls', 'Calls that have ended', 1],
  failures: ['call_failures', 'Calls that failed', 1],
  retries: ['call_retries', 'Calls that repeated another', 1],
  unknown: ['calls_unknown', 'Writes that ended with no known outcome', 1],
  unpriced: ['calls_unpriced', 'Calls whose cost is not known', 1],
  tokens: ['tokens', 'Tokens', 1],
  usd: ['cost_dollars', 'The cost of priced calls', 1e9],
  callMs: ['call_seconds', 'Time in calls', 1000],
  waitingMs: ['waiting_seconds', 'Time of ended waits for a person', 1000],
};

/** They come from the store, so any one server gives those of all processes. */
export async function getMetrics(context: Context): Promise<string> {
  const { sql } = context.trail.database;
  const [registry, scope] = [new Registry(), scopeOf(context)];
  const registers = [registry];
  const records = await readStats(sql, scope, {});
  for (const [figure, [name, help, unit]] of Object.entries(COUNTERS)) {
    const counter = new Counter({
      name: `ledgerun_${name}_total`,
      help,
      labelNames: ['agent', 'tool', 'model', 'account'],
      registers,
    });
    for (const record of records)
      counter.labels(record.agent, record.tool, record.model, record.account).inc(record[figure as Figure] / unit);
  }
  const open = new Gauge({
    name: 'ledgerun_open_runs',
    help: 'Runs that have not ended',
    labelNames: ['status'],
    registers,
  });
  for (const status of ['running', 'waiting']) {
    const { count } = await runsIn(sql, scope)
      .select(sql.fn.countAll().as('count'))
      .where('status', '=', status)
      .executeTakeFirstOrThrow();
    open.set({ status }, Number(count));
  }
  const { workers, sealLag, damagedRuns, abandonedWebhooks } = await getStatus(context);
  new Gauge({ name: 'ledgerun_workers', help: 'Workers that are alive', registers }).set(workers);
  new Gauge({ name: 'ledgerun_seal_lag_seconds', help: 'Since the sealer was last up to date', registers }).set(
    sealLag,
  );
  new Gauge({ name: 'ledgerun_abandoned_webhooks', help: 'Given up in the last 7 days', registers }).set(
    abandonedWebhooks,
  );
  new Gauge({ name: 'ledgerun_damaged_runs', help: 'Runs that could not be sealed or counted', registers }).set(
    damagedRuns,
  );
  return registry.metrics();
}
