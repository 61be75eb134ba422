import { type Command, Option } from 'commander';
import type { Client, EventView } from '../../client/index.js';
import { LedgerunError } from '../../core/errors.js';
import type { AdminEvent } from '../../core/schemas/admin-events.js';
import type { StatsQuery } from '../../core/schemas/overview.js';
import type { RunsQuery } from '../../core/schemas/requests.js';
import { runStatuses } from '../../core/state/run.js';
import { all, type Common, command, connect, pages, wholeNumber, withReadingOptions } from '../options.js';
import { eventLine } from '../output/event.js';
import { type RunTree, runReport, runTable } from '../output/run.js';
import { statsReport } from '../output/stats.js';
import { dim, print, say } from '../output/text.js';

const limit = 1000;

export function addEngineerCommands(program: Command): void {
  command(program, 'runs', 'list runs, newest first')
    .option('--agent <name>')
    .addOption(new Option('--status <status>').choices(runStatuses))
    .option('--work <ref>')
    .option('--label <key=value>')
    .option('--subject <id>')
    .option('--under <run>', "a run's descendants")
    .option('--since <date>', 'started at or after')
    .option('--until <date>', 'started before')
    .option('--limit <n>', 'how many (default: 50)', wholeNumber)
    .option('--after <run>', 'go on after this run')
    .action(async ({ json, data, ...query }: Common & RunsQuery) => {
      print({ json }, await connect({ data }).runs.list(query), ({ runs, next }) => {
        if (runs.length === 0) return 'There are none. Launch one with: ledgerun run AGENT INPUT';
        return runTable(runs) + (next ? dim(`\nFor more, add: --after ${next}`) : '');
      });
    });

  command(program, 'stats', 'cost, failures, retries and waiting, by agent, tool, model, account and day')
    .option('--agent <name>')
    .option('--since <day>', 'from this day on, in UTC')
    .option('--until <day>', 'before this day')
    .action(async ({ json, data, ...query }: Common & StatsQuery) =>
      print({ json }, await connect({ data }).stats(query), statsReport),
    );

  withReadingOptions(command(program, 'show <run>', "draw a run's operations and attempts"))
    .option('--at <step>', 'the exact prompt, budget, approvals and artifacts at that step; also of an export')
    .action(async (id: string, options: Common & { at?: string }) => {
      if (options.at === undefined) print(options, await treeOf(connect(options), id), runReport);
      else await (await import('../local/replay/inspect.js')).showAt(id, options.at, options);
    });

  command(
    program,
    'events [run]',
    "print a run's journal; without one, the tenant's own: reads, refusals, tokens and the like",
  )
    .option('--after <seq>', 'start after this event', wholeNumber)
    .option('--follow', 'go on until the run ends; with --json, one event a line')
    .action(async (id: string | undefined, options: Common & { after?: number; follow?: boolean }) => {
      const { runs, tenantEvents } = connect(options);
      if (!id && options.follow) throw new LedgerunError('invalid', '--follow needs a run.');
      const page = (after = options.after): Promise<{ events: (EventView | AdminEvent)[]; next: number | null }> =>
        id ? runs.events(id, { after, limit }) : tenantEvents({ after, limit });
      if (id && options.follow) for await (const event of runs.follow(id, options)) print(options, event, eventLine);
      else if (options.json) print(options, { events: await all('events', page), next: null }, String);
      else for await (const { events } of pages(page)) say(events.map(eventLine).join('\n'));
    });
}

async function treeOf(client: Client, id: string): Promise<RunTree> {
  const { runs } = client;
  const [run, operations] = await Promise.all([
    runs.get(id),
    all('operations', (after?: string) => runs.operations(id, { after, limit })),
  ]);
  const children = await Promise.all(operations.flatMap(({ childId }) => (childId ? treeOf(client, childId) : [])));
  return { ...run, operations, children };
}
