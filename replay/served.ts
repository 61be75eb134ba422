import { LedgerunError } from '../core/errors.js';
import type { ForkRequest } from '../core/schemas/overview.js';
import type { Moment, RunDiff } from '../core/schemas/replay.js';
import type { RunView } from '../core/schemas/views.js';
import { Viewer } from '../service/access/viewer.js';
import { type Context, readRun, requireRole } from '../service/context.js';
import { startRun } from '../service/runs/launch.js';
import { diffRuns } from './diff.js';
import { planFork } from './fork.js';
import { momentOf } from './moment.js';
import type { Recording } from './recording.js';
import { fromStore } from './sources.js';
import { trajectoryOf } from './trajectory.js';

/** As the caller may see it. */
async function recordingFor(context: Context, runId: string): Promise<Recording> {
  const mask = await (await readRun(context, runId, (run) => new Viewer(context, run))).open();
  const recording = await fromStore(context.trail, runId);
  for (const one of recording.tree) one.mask = mask;
  return recording;
}

export async function getMoment(context: Context, runId: string, step: string): Promise<Moment> {
  return momentOf((await recordingFor(context, runId)).masked(), step);
}

export async function getDiff(context: Context, a: string, b: string): Promise<RunDiff> {
  const trajectory = async (id: string) => trajectoryOf((await recordingFor(context, id)).masked().comparable());
  return diffRuns(await trajectory(a), await trajectory(b));
}

/** On the deployed config, as a run of this store. It is never live, and a conversation waits for its user. */
export async function launchFork(context: Context, runId: string, options: ForkRequest): Promise<RunView> {
  requireRole(context.caller, 'launcher', 'Forking');
  const recording = await recordingFor({ ...context, reveal: false }, runId);
  // An erasure must find the fork under the subject's real id.
  const subjects = recording.value<string[]>(recording.state.start.content.subjects);
  const marked = recording.marksIn(JSON.stringify(subjects ?? []));
  const { request, played } = await planFork(recording.masked(), options);
  const listed = context.catalog.agents.get(request.agent);
  if (!listed)
    throw new LedgerunError(
      'conflict',
      `The config no longer has agent ${request.agent}. Use \`ledgerun fork\` with one that does.`,
    );
  return startRun(
    context,
    listed,
    { ...request, subjects, budget: undefined },
    { played: played && { ...played, marked } },
  );
}
