import { z } from 'zod';
import type { Agent } from '../../core/definitions/agent.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { limits } from '../../core/limits.js';
import type { EndStatus, Launch } from '../../core/protocol.js';
import { contextFor } from '../../core/run-info.js';
import type { AgentMessage, ContentRef } from '../../core/schemas/fields.js';
import type { Operation } from '../../core/state/run.js';
import { markedIn } from '../../core/text/marks.js';
import { definedBy, inheritedFrom, launchOf, plannedTasks } from '../../trail/acts/start.js';
import type { Listed } from '../../trail/catalog.js';
import { newId } from '../../trail/ids.js';
import type { Action, Intent } from '../gate/action.js';
import { agentOf, echoOf, factsOf, inputOf } from '../gate/passage.js';
import { forChild, playbackOf } from '../playback/playback.js';
import type { Scene } from './scene.js';
import { refuse, type ToolCall, toolIntent } from './tool.js';

const input = z.object({
  task: z.string().regex(/\S/).describe('All that it needs to know. It sees nothing of this conversation.'),
});

/** How a model sees a sub-agent. */
export function asTool({ name, description }: Agent): AnyTool {
  return {
    name,
    description: description ?? `Gives the agent ${name} a task, and returns its answer.`,
    input,
    effect: 'read',
    run: () => {},
  };
}

export function findAgent({ agent }: Pick<Scene, 'agent'>, name: string): Agent | undefined {
  return agent.agents?.find((child) => child.name === name);
}

/** Starting a child is an operation, so a repeat finds that child and joins it. */
export function agentIntent(scene: Scene, call: ToolCall, trusted = false): Intent {
  const agent = findAgent(scene, call.name);
  const { key, prepare } = toolIntent(scene, call, agent && asTool(agent));
  return {
    key,
    async prepare(known, step) {
      const { send, ...action } = await prepare(known, step);
      if (action.facts.played) return { ...action, send };
      if (known?.child) return { ...action, delegate: await rejoin(scene, known) };
      if (!agent) return refuse(action, 'unknown_tool', `There is no sub-agent named ${JSON.stringify(call.name)}.`);
      if (action.refusal) return action;
      return start(scene, { ...action, facts: { ...action.facts, kind: 'agent' } }, agent, call, trusted);
    },
  };
}

async function start(scene: Scene, action: Action, agent: Agent, call: ToolCall, trusted: boolean): Promise<Action> {
  const { state, info, catalog, content } = scene;
  const { tenant, initiator, work, data, actor, content: refs } = state.start;
  if (data.ancestors.length >= limits.agentDepth) {
    return refuse(action, 'policy', `Sub-agents nest at most ${limits.agentDepth} deep. Do this task yourself.`);
  }
  const context = await contextFor(agent, info.context);
  if ('problem' in context)
    return refuse(action, 'definition', `The run's context does not fit agent ${agent.name}. ${context.problem}`);
  const listed = catalog.agents.get(agent.name) as Listed;
  const subjects = await content.readOptional(state.id, refs.subjects);
  const values = {
    input: JSON.parse(call.text).task,
    definition: listed.definition,
    context: context.value,
    subjects,
    tasks: agent.tasks,
    playback: data.playback && forChild(await playbackOf(content, state), data.playback.live === 'all'),
  };
  const tasks = plannedTasks(await scene.trail.tenantKeys.digester(tenant), agent.tasks);

  const delegate: Action['delegate'] = (transaction, run, passage) => {
    const childId = newId('run');
    const message: AgentMessage = {
      sender: { runId: state.id, agent: data.agent },
      receiver: { runId: childId, agent: agent.name },
      task: passage.operationId,
      trust: trusted ? 'trusted' : 'untrusted',
    };
    const own = definedBy(listed);
    run.append('child.started', { ...factsOf(passage), childId, message }, inputOf(run, passage), agentOf(state));
    const child = transaction.start(
      { tenant, initiator, work, runId: childId },
      actor,
      {
        ...own,
        ...inheritedFrom(state.start),
        tasks,
        critical: own.critical ?? data.critical,
        stream: own.stream || data.stream,
        idleTimeoutMs: null,
        playback: data.playback && { of: data.playback.of, live: data.playback.live },
        message,
      },
      values,
    );
    child.mark(markedIn(agent.context, JSON.stringify(context.value ?? null)));
    return { kind: 'wait', on: passage.operationId, child: launchOf(child.state), at: run.head };
  };
  return { ...action, delegate };
}

interface Seen {
  launch: Launch;
  message: AgentMessage;
  status?: EndStatus;
  ref?: ContentRef;
}

async function rejoin({ trail, content }: Scene, { operationId, child }: Operation): Promise<Action['delegate']> {
  const childId = child?.runId as string;
  const { launch, message, status, ref } = await trail.journal.read(childId, (run): Seen => {
    const { output, error, reason } = (run.end?.event.content ?? {}) as Record<string, ContentRef | undefined>;
    return {
      launch: launchOf(run),
      message: run.start.data.message as AgentMessage,
      status: run.end?.status,
      ref: output ?? error ?? reason,
    };
  });
  const json = ref ? await content.readJson(childId, ref) : 'null';

  return (_transaction, run, passage) => {
    // A child that ends after the look above wakes this operation, which then looks again.
    if (!status) return { kind: 'wait', on: operationId, child: launch, at: run.head };
    const problem =
      `The agent ${message.receiver.agent} ${status === 'failed' ? 'failed' : 'was stopped'}. ${JSON.parse(json) ?? ''}`.trim();
    const reply: AgentMessage = {
      sender: message.receiver,
      receiver: message.sender,
      task: operationId,
      trust: 'untrusted',
    };
    const completed = status === 'completed';
    const data = {
      operationId,
      childId,
      status,
      message: reply,
      echo: echoOf(passage, completed ? { json } : { message: problem }),
    };
    run.append(
      'child.finished',
      data,
      completed ? { result: run.storeJson(json, 'evidence') } : { error: run.store(problem) },
    );
    return undefined;
  };
}
