import { setTimeout } from 'node:timers/promises';
import type { Playback } from '../activities/playback/playback.js';
import { LedgerunError } from '../core/errors.js';
import type { DataOf } from '../core/schemas/events.js';
import type { LaunchRequest } from '../core/schemas/requests.js';
import type { Marked } from '../core/text/marks.js';
import type { Context, Service } from '../service/context.js';
import { startRun } from '../service/runs/launch.js';
import { closeConversation, sendMessage } from '../service/runs/messages.js';
import { revokeRun } from '../service/runs/revoke.js';
import { awaitRun, describePause } from '../service/runs/views.js';
import { DEFAULT_TENANT } from '../trail/identities.js';
import type { Recording } from './recording.js';
import { fromStore } from './sources.js';

export interface Play {
  request: LaunchRequest;
  /** What the user says next, in a conversation. */
  messages?: string[];
  /** Without these, it is an ordinary run. */
  played?: { facts: NonNullable<DataOf<'run.started'>['playback']>; playback: Playback; marked?: Marked[] };
  /** Told again and again while the run waits for an approval. Without it, such a run is stopped. */
  onApproval?(runId: string): Promise<void>;
}

const APPROVAL_POLL_MS = 200;
export const ENGINEER = 'engineer';

/** Takes a run to its end in this process, in the place of its user. A run that would wait for anyone else is revoked. */
export async function play(service: Service, { request, messages = [], played, onApproval }: Play): Promise<Recording> {
  const { trail, catalog, closing } = service;
  const listed = catalog.agents.get(request.agent);
  if (!listed || listed.agent.external)
    throw new LedgerunError(
      'invalid',
      `The config has no agent ${request.agent} with a model or a workflow. Name another with --config.`,
    );
  const person = await trail.identities.person({
    tenant: request.tenant ?? DEFAULT_TENANT,
    name: ENGINEER,
    kind: 'person',
  });
  const context: Context = { ...service, caller: { ...person, roles: ['admin'] }, reach: 'tenant', reveal: false };
  const { id } = await startRun(context, listed, request, { played });
  for (const left = [...messages]; ;) {
    const { endedAt, needsPerson, waitingFor } = await awaitRun(context, id, 60, closing);
    closing.throwIfAborted();
    if (endedAt) return fromStore(trail, id);
    if (!needsPerson) continue;
    if (waitingFor.includes('message'))
      await (left.length > 0 ? sendMessage(context, id, left.shift() as string) : closeConversation(context, id));
    else if (waitingFor.join() === 'approval' && onApproval)
      await Promise.all([onApproval(id), setTimeout(APPROVAL_POLL_MS)]);
    else {
      const pause = await trail.journal.read(id, (run) => run.pause);
      await revokeRun(
        context,
        id,
        `It waited for ${waitingFor.join(' and ')}. ${pause ? describePause(pause) : ''}`.trim(),
      );
    }
  }
}
