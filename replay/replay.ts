import type { ReplayWorkerOptions, Worker } from '@temporalio/worker';
import { Transcripts } from '../activities/channels/model/transcript.js';
import { learnEnvironment } from '../activities/gate/scrub.js';
import type { Agent } from '../core/definitions/agent.js';
import { allAgents, type Config } from '../core/definitions/config.js';
import { isLedgerunError, messageOf } from '../core/errors.js';
import { type History, historyIn } from '../trail/export/history.js';
import { Comparison, Difference } from './compare.js';
import { type Heard, listener } from './listener.js';
import { type Recording, whyBlank } from './recording.js';
import { compareAskings, redrive } from './redrive.js';

export interface Replayed {
  runId: string;
  agent: string | null;
  /** `skipped`: nothing could be checked. */
  status: 'same' | 'differs' | 'skipped';
  /** How many were compared with the journal, and how many went through Temporal's replayer. */
  steps: number;
  histories: number;
  /** Null for a difference that only Temporal's check saw, or one in the run's result. */
  step: string | null;
  message: string;
  diff: string;
}

/** A run to replay. Given histories take the place of its archived ones. */
export interface Subject {
  runId: string;
  recording?: Recording;
  histories?: History[];
}

export interface ReplayOptions {
  config: Config | undefined;
  /** Take each agent as the run recorded it, and not as the config has it. */
  recorded?: boolean;
  worker: ReplayWorkerOptions;
  workerClass: typeof Worker;
}

interface Job extends Heard {
  histories: History[];
  left: number;
}

/** Replays each run and its descendants. It calls no model and no tool, and needs no server. */
export async function* replay(
  subjects: AsyncIterable<Subject> | Iterable<Subject>,
  options: ReplayOptions,
): AsyncGenerator<Replayed> {
  learnEnvironment();
  const agents = new Map(options.config && allAgents(options.config).map((agent) => [agent.name, agent]));
  const transcripts = new Transcripts();
  const jobs = new Map<string, Job>();
  const finished: Promise<Replayed>[] = [];
  const finish = (job: Job): void => {
    jobs.delete(job.runId);
    const result = judge(job, options.recorded ? undefined : agents, transcripts);
    result.catch(() => {});
    finished.push(result);
  };
  async function* histories(): AsyncGenerator<{ workflowId: string; history: History }> {
    for await (const subject of subjects) {
      for (const job of jobsOf(subject)) {
        jobs.set(job.runId, job);
        if (job.left === 0) finish(job);
        for (const history of job.histories) yield { workflowId: job.runId, history };
      }
    }
  }

  const { dataConverter } = options.worker;
  const worker = {
    ...options.worker,
    dataConverter: dataConverter && { ...dataConverter, payloadCodecs: [listener(jobs)] },
  };
  for await (const { workflowId, error } of options.workerClass.runReplayHistories(worker, histories())) {
    const job = jobs.get(workflowId) as Job;
    job.failure ??= error && messageOf(error);
    if (--job.left === 0) finish(job);
    for (const result of finished.splice(0, finished.length - 1)) yield await result;
  }
  for (const result of finished) yield await result;
}

function jobsOf({ runId, recording, histories: given }: Subject): Job[] {
  if (given) return [{ runId, recording, histories: given, askings: [], left: given.length }];
  return (recording?.tree ?? []).map((one) => {
    const { id, start, erased } = one.state;
    const archives =
      one.isBlank || (start.data.workflow && erased.size > 0)
        ? []
        : one.links.flatMap(({ event }) =>
            event.type === 'history.archived' ? (one.pieces.get(event.content.history.digest) ?? []) : [],
          );
    return { runId: id, recording: one, histories: archives.map(historyIn), askings: [], left: archives.length };
  });
}

async function judge(
  { runId, recording, histories, askings, failure }: Job,
  agents: Map<string, Agent> | undefined,
  transcripts: Transcripts,
): Promise<Replayed> {
  const data = recording?.state.start.data;
  const result: Replayed = {
    runId,
    agent: data?.agent ?? null,
    status: 'same',
    steps: 0,
    histories: histories.length,
    step: null,
    message: '',
    diff: '',
  };
  const differs = (message: string, more?: Partial<Replayed>): Replayed => ({
    ...result,
    status: 'differs',
    message,
    ...more,
  });
  try {
    if (!recording || !data) result.message = 'The run is not in the store, so only the history was checked.';
    else if (recording.isBlank) result.message = whyBlank(runId);
    else if (data.process || data.undoes) result.message = 'It has no loop of ours, so only the history was checked.';
    else if (data.workflow && histories.length === 0) result.message = 'It has no archived history that can be read.';
    else {
      const agent = agents?.get(data.agent);
      if (agents && !agent)
        return differs(`The config has no agent ${data.agent}. Add --recorded to replay it as it was.`);
      if (agent && agent.workflow !== data.workflow) return differs('The agent has another workflow.', { step: '1' });
      const comparison = new Comparison(recording, agent, transcripts);
      const wasReset = histories.some(({ events }) =>
        events?.some((event) => event.workflowTaskFailedEventAttributes?.newRunId),
      );
      result.steps = await (data.workflow
        ? compareAskings(recording, comparison, agent, { askings, wasReset })
        : redrive(recording, comparison));
    }
  } catch (error) {
    const hint = recording?.isMasked ? ' Some of its content is masked, which may be the cause: try --reveal.' : '';
    if (error instanceof Difference) return differs(error.message + hint, { step: error.step, diff: error.diff });
    if (!isLedgerunError(error) || error.code !== 'conflict') throw error;
    result.message = `${error.message}${histories.length > 0 ? ' Only the history was checked.' : ''}`;
  }
  if (failure) return differs(`Temporal's replayer fails: ${recording?.maskText(failure) ?? failure}`);
  return result.steps === 0 && result.message && histories.length === 0 ? { ...result, status: 'skipped' } : result;
}
