import { sql as raw } from 'kysely';
import { type Figure, figureNames, type StatsQuery } from '../../core/schemas/overview.js';
import type { Counted } from '../../core/state/figures.js';
import type { RunState } from '../../core/state/run.js';
import { usedTag } from '../journal/projections.js';
import { type Connection, type Sql, slices } from '../store/database.js';
import type { Scope } from './queries.js';

export type Tally = Counted & { start: RunState['start'] };
export type StatsRecord = Counted['of'] & Record<Figure, number>;

const column = (figure: Figure): string => figure.replace('Ms', '_ms');
const KEYS = ['tenant', 'day', 'purpose', 'agent', 'tool', 'model', 'account'];

/** Adds to the day's sums, and notes for each figure which runs are behind it. */
export async function addToStats(connection: Connection, tallies: Tally[]): Promise<void> {
  const rows = new Map<string, { key: string[]; sums: number[] }>();
  const tags = new Map<string, string[]>();
  for (const { start, of, figures } of tallies) {
    const key = [start.tenant, of.day, start.data.purpose ?? '', of.agent, of.tool, of.model, of.account];
    const row = rows.get(key.join('\n')) ?? { key, sums: figureNames.map(() => 0) };
    rows.set(key.join('\n'), row);
    for (const [index, figure] of figureNames.entries()) {
      if (!figures[figure]) continue;
      row.sums[index] = (row.sums[index] as number) + figures[figure];
      if (figure === 'tokens' || figure === 'callMs' || figure === 'usd') continue;
      for (const used of [
        'all:',
        ...Object.entries(of).flatMap(([dimension, name]) => (name ? `${dimension}:${name}` : [])),
      ]) {
        const tag = usedTag(`${figure}:${used}`);
        tags.set(start.runId + tag, [start.tenant, tag, start.runId]);
      }
    }
  }
  const columns = figureNames.map(column);
  const adding = columns.map((name) => `${name} = stats.${name} + excluded.${name}`);
  for (const { key, sums } of rows.values())
    await connection.execute(
      `insert into stats (${KEYS},${columns}) values (${[...key, ...sums].map(() => '?')}) on conflict (${KEYS}) do update set ${adding}`,
      [...key, ...sums],
    );
  for (const some of slices([...tags.values()]))
    await connection.execute(
      `insert into run_tags (tenant, tag, run_id) values ${some.map(() => '(?,?,?)')} on conflict do nothing`,
      some.flat(),
    );
}

export async function readStats(
  sql: Sql,
  { tenant, purposes }: Scope,
  { since, until, agent }: StatsQuery,
): Promise<StatsRecord[]> {
  let query = sql
    .selectFrom('stats')
    .select([
      'day',
      'agent',
      'tool',
      'model',
      'account',
      ...figureNames.map((figure) => raw.ref<number>(column(figure)).as(figure)),
    ])
    .where('tenant', '=', tenant);
  if (purposes) query = query.where('purpose', 'in', purposes);
  if (since) query = query.where('day', '>=', since);
  if (until) query = query.where('day', '<', until);
  if (agent) query = query.where('agent', '=', agent);
  return query.execute() as Promise<StatsRecord[]>;
}
