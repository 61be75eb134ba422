import { existsSync, statSync } from 'node:fs';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { isLedgerunError, LedgerunError, messageOf } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { readStart, readText } from '../../../replay/files.js';
import type { Replayed, Subject } from '../../../replay/replay.js';
import type { History } from '../../../trail/export/history.js';
import { loadConfig } from '../../../worker/config-file.js';
import { replayOn } from '../../../worker/temporal/replayer.js';
import { replayLine, replayTotals } from '../../output/replay.js';
import { print, say } from '../../output/text.js';
import type { ReplayArguments } from './options.js';
import { Shelf } from './shelf.js';

export async function replayRuns(sources: string[], options: ReplayArguments): Promise<void> {
  const { all, agent, since, until, recorded } = options;
  const isQuery = Boolean(all || agent || since || until);
  if (isQuery === sources.length > 0)
    throw new LedgerunError('invalid', 'Name runs or files, or else use --all, --agent, --since or --until.');
  const config = recorded && !existsSync(options.config) ? undefined : await loadConfig(options.config);
  const runs = await Shelf.use(options, (shelf) => {
    async function* subjects(): AsyncGenerator<Subject> {
      for (const source of new Set(sources)) yield await subjectOf(shelf, source);
      for await (const { id, parentId } of isQuery ? shelf.ids({ agent, since, until }) : [])
        if (!parentId || agent) yield { runId: id, recording: await shelf.get(id) };
    }
    const onRun = async (run: Replayed): Promise<void> => {
      if (run.diff) await shelf.journaled();
      if (!options.json && (run.status !== 'same' || !isQuery)) say(replayLine(run));
    };
    return replayOn(config, subjects(), { recorded, many: isQuery, onRun });
  });
  const ok = runs.some(({ status }) => status === 'same') && !runs.some(({ status }) => status === 'differs');
  process.exitCode = Number(!ok);
  print(options, { ok, runs }, () => replayTotals(runs));
}

async function subjectOf(shelf: Shelf, source: string): Promise<Subject> {
  const isHistory = statSync(source, { throwIfNoEntry: false })?.isFile() && !readStart(source, 20).includes('{"$":');
  if (!isHistory) {
    const recording = await shelf.get(source);
    return { runId: recording.state.id, recording };
  }
  const history = historyIn(source);
  const runId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.workflowId ?? '';
  // Without the run's journal, Temporal's check is still of use.
  const recording = await shelf
    .get(runId)
    .catch((error: unknown) =>
      isLedgerunError(error) && ['not_found', 'setup', 'invalid'].includes(error.code)
        ? undefined
        : Promise.reject(error),
    );
  return { runId, recording, histories: [history] };
}

function historyIn(file: string): History {
  const text = readText(file, limits.jsonFileBytes, "Give the run's id instead.");
  try {
    const history = historyFromJSON(JSON.parse(text));
    if (!history.events?.[0]?.workflowExecutionStartedEventAttributes)
      throw new Error('It does not begin with the start of a workflow');
    return history;
  } catch (error) {
    throw new LedgerunError(
      'invalid',
      `${file} is neither an export nor the output of \`temporal workflow show -o json\`: ${messageOf(error)}.`,
    );
  }
}
