import { createClient } from '../../../client/index.js';
import { diffRuns } from '../../../replay/diff.js';
import { planFork } from '../../../replay/fork.js';
import { play } from '../../../replay/play.js';
import { trajectoryOf } from '../../../replay/trajectory.js';
import { labStore } from '../../../worker/data-folder.js';
import { withLab } from '../../../worker/lab.js';
import { ask } from '../../ask.js';
import { dataFolder } from '../../options.js';
import { diffReport } from '../../output/replay.js';
import { dim, note, paint, print } from '../../output/text.js';
import { configToTry, type ForkArguments } from './options.js';
import { Shelf } from './shelf.js';

export async function forkRun(source: string, options: ForkArguments): Promise<void> {
  const original = await Shelf.use(options, (shelf) => shelf.get(source, { isToCopy: true }));
  if (original.tree.some(({ isMasked }) => isMasked))
    note(
      paint(
        'yellow',
        'Some of the run is masked, and rules and schemas will see the mask. To avoid that, use --reveal.',
      ),
    );
  const { at, result, input } = options;
  const live = options.live ? 'all' : options.liveReads ? 'reads' : undefined;
  const plan = await planFork(original, { at, result, input, live });
  const config = await configToTry(options, [plan.request.agent]);
  const { folder } = labStore(dataFolder(options));
  note(dim(`Forking at step ${at}, in ${folder}.`));
  const fork = await withLab(config, dataFolder(options), ({ service, url, token }) => {
    const client = createClient({ url, token, tenant: plan.request.tenant });
    const asked = new Set<string>();
    const onApproval = async (run: string): Promise<void> => {
      for (const { id } of (await client.approvals.list({ run, status: 'pending' })).approvals)
        if (!asked.has(id) && asked.add(id)) await ask(client, id, { ...options, data: folder });
    };
    return play(service, { ...plan, onApproval });
  });
  const trajectory = trajectoryOf(options.reveal ? fork : fork.masked());
  process.exitCode = Number(trajectory.status !== 'completed');
  print(options, { id: trajectory.runId, ...diffRuns(trajectoryOf(original.masked()), trajectory) }, diffReport);
}
