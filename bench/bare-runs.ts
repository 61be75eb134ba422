import type { Config } from 'ledgerun';
import { sceneOf } from '../dist/activities/channels/scene.js';
import { toolIntent } from '../dist/activities/channels/tool.js';
import type { Gate } from '../dist/activities/gate.js';
import { Toolbox } from '../dist/activities/toolbox.js';
import type { Position } from '../dist/core/protocol.js';
import { definedBy } from '../dist/trail/acts/start.js';
import { catalogOf, type Listed } from '../dist/trail/catalog.js';
import { newId } from '../dist/trail/ids.js';
import type { Run } from '../dist/trail/journal/run-cache.js';
import type { Trail } from '../dist/trail/trail.js';
import { Cleanup } from '../dist/worker/cleanup.js';
import { openGate } from '../dist/worker/housekeeping/gate.js';
import { createLog } from '../dist/worker/log.js';

export interface BareRun {
  id: string;
  at: Position;
  call(step: number, name: string, args: object): ReturnType<Gate['attempt']>;
  complete(): Promise<void>;
}

/** Runs of the agent `bench` that go through the gate, without Temporal. */
export async function bareRuns(
  trail: Trail,
  config: Config,
): Promise<{ begin(): Promise<BareRun>; stop(): Promise<void> }> {
  const stage = {
    trail,
    catalog: catalogOf(config),
    toolbox: new Toolbox(trail, createLog('error')),
    privatePaths: { hidden: [], readOnly: [] },
  };
  const listed = stage.catalog.agents.get('bench') as Listed;
  const cleanup = new Cleanup();
  const { gate } = await openGate(stage, createLog('error'), cleanup);
  const { journal } = trail;

  async function begin(): Promise<BareRun> {
    const runId = newId('run');
    const data = { ...definedBy(listed), labels: {}, subjects: [], purpose: null, workSuppliedBy: null, ancestors: [] };
    const identity = { tenant: 'default', runId, initiator: 'bench', work: null };
    const values = { input: 'Go.', definition: listed.definition };
    const bare: BareRun = {
      id: runId,
      at: await journal.transact(
        { runs: [runId], fresh: runId },
        (transaction) => transaction.start(identity, { kind: 'service', id: 'bench' }, data, values).head,
      ),
      async call(step, name, args) {
        const { at } = bare;
        const run = (await journal.reach(runId, at)) as Run;
        const verdict = await gate.attempt(
          run,
          { runId, at, step: String(step), attempt: 1 },
          toolIntent(await sceneOf(stage, run), { name, text: JSON.stringify(args) }),
        );
        if (verdict.at.seq > bare.at.seq) bare.at = verdict.at;
        return verdict;
      },
      complete: () => journal.write(runId, (run) => run.append('run.completed', {}, {})),
    };
    return bare;
  }
  return { begin, stop: cleanup.stop };
}

const AT_ONCE = 30;

/** One run of at least so many events. `next` is given an operation of the batch before. */
export async function longRun(
  trail: Trail,
  config: Config,
  events: number,
  next: (step: number, last: string) => { name: string; args: object },
): Promise<string> {
  const runs = await bareRuns(trail, config);
  const run = await runs.begin();
  let before: string[] = [];
  for (let step = 0; run.at.seq < events; step += AT_ONCE) {
    const calls = Array.from({ length: AT_ONCE }, (_, index) => next(step + index, before[1] ?? ''));
    const verdicts = await Promise.all(calls.map(({ name, args }, index) => run.call(step + index, name, args)));
    before = verdicts.map((verdict) => {
      if (verdict.kind !== 'done') throw new Error(`A call was told to ${verdict.kind}.`);
      return verdict.value.operationId;
    });
  }
  await run.complete();
  await runs.stop();
  return run.id;
}
