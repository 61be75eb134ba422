import {
  dimensions,
  figureNames,
  type Stats,
  type StatsQuery,
  type StatsRow,
  type StatusView,
} from '../../core/schemas/overview.js';
import { liveWorkers } from '../../trail/coordination/lease.js';
import { actorOf } from '../../trail/identities.js';
import { damagedRuns } from '../../trail/queries/damage.js';
import { readStats, type StatsRecord } from '../../trail/queries/stats.js';
import { type Context, scopeOf } from '../context.js';
import { tally } from './tally.js';
import { abandonedName } from './webhooks.js';

const WEEK_MS = 7 * 86_400_000;
const CATCH_UP_PAGES = 3;

export async function getStats(context: Context, query: StatsQuery): Promise<Stats> {
  const { trail, catalog } = context;
  const isSealed = await trail.log.seal().then(
    async () => (await damagedRuns(trail.database.sql, context.caller.tenant)) === 0,
    () => false,
  );
  const complete = (await tally(trail, catalog.config, CATCH_UP_PAGES)) && isSealed;
  const records = await readStats(trail.database.sql, scopeOf(context), query);
  const by = dimensions.map((dimension) => {
    const groups = Map.groupBy(records, (record) => record[dimension] ?? '');
    groups.delete('');
    return [dimension, [...groups].map(([name, some]) => sum(name, some)).sort((a, b) => (a.name < b.name ? -1 : 1))];
  });
  return { complete, total: sum('', records), by: Object.fromEntries(by) };
}

function sum(name: string, records: StatsRecord[]): StatsRow {
  const row = {
    name,
    ...Object.fromEntries(
      figureNames.map((figure) => [figure, records.reduce((total, one) => total + one[figure], 0)]),
    ),
  } as StatsRow;
  return { ...row, usd: row.usd / 1e9 };
}

export async function getStatus({ trail, catalog, caller }: Context): Promise<StatusView> {
  const { database, identities, log } = trail;
  const abandoned = (await trail.queries.get<number[]>(abandonedName(caller.tenant))) ?? [];
  return {
    you: { ...(await identities.name(actorOf(caller))), tenant: caller.tenant, roles: caller.roles },
    agents: catalog.config.agents.flatMap(({ name, description = null, external }) =>
      external ? [] : [{ name, description }],
    ),
    workers: await liveWorkers(database),
    damagedRuns: await damagedRuns(database.sql, caller.tenant),
    sealLag: Math.floor((Date.now() - log.caughtUpAt) / 1000),
    abandonedWebhooks: abandoned.filter((time) => time > Date.now() - WEEK_MS).length,
  };
}
