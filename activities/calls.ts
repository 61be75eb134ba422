import type { Answer, Attempt, Done, ModelRequest, Reply, Request, ToolRequest, Verdict } from '../core/protocol.js';
import { answerOf, type StoredReply, type ToolCallPart, toolCallsOf } from '../core/reply.js';
import type { ContentRef } from '../core/schemas/fields.js';
import type { Operation, RunState } from '../core/state/run.js';
import type { Run } from '../trail/journal/run-cache.js';
import { agentIntent, findAgent } from './channels/agent.js';
import { problemOf, Transcripts } from './channels/model/transcript.js';
import { modelIntent } from './channels/model.js';
import { approvalIntent } from './channels/person.js';
import { type Scene, type Stage, sceneOf } from './channels/scene.js';
import { findOwnTool, toolIntent } from './channels/tool.js';
import type { Intent } from './gate/action.js';
import type { Gate } from './gate.js';
import { QuickReads } from './quick-reads.js';
import { markUndone, planIntent, readySteps, stepIntent } from './undo.js';

/** Turns what a workflow asks for into an intent for the gate, and the gate's verdict into what the workflow needs. */
export class Calls {
  private readonly transcripts = new Transcripts();
  private readonly quickReads = new QuickReads();

  constructor(
    private readonly stage: Stage,
    private readonly gate: Gate,
  ) {}

  async model(run: Run, request: Attempt & ModelRequest, signal: AbortSignal): Promise<Verdict<Reply>> {
    const scene = await sceneOf(this.stage, run);
    return this.attempt(scene, request, modelIntent(scene, this.transcripts, request), signal, async (operation) => {
      const calls = operation.status === 'succeeded' ? await callsOf(scene, operation) : [];
      return {
        quick: calls.map(({ toolName }) => this.quickReads.has(findOwnTool(scene, toolName))),
        flawed: operation.error && true,
      };
    });
  }

  async tool(run: Run, request: Attempt & ToolRequest, signal: AbortSignal): Promise<Verdict<Done>> {
    const { follows, index } = request;
    const scene = await sceneOf(this.stage, run);
    const { toolName: name, input: text } = (await callsOf(scene, run.state.operations.get(follows)))[
      index
    ] as ToolCallPart;
    const call = { name, text, follows };
    const [asAgent, asTool] = [agentIntent(scene, call), toolIntent(scene, call)];
    // A child that has started is rejoined, also if a deploy has removed its agent or made a tool of it.
    const intent: Intent = {
      key: asTool.key,
      prepare: (known, step) => (known?.child || findAgent(scene, name) ? asAgent : asTool).prepare(known, step),
    };
    return this.attempt(scene, request, intent, signal, async () => ({}));
  }

  async byValue(
    run: Run,
    { request, ...attempt }: Attempt & { request: Request },
    signal: AbortSignal,
  ): Promise<Verdict<Answer & { quick: boolean }>> {
    const scene = await sceneOf(this.stage, run);
    // The workflow counts occurrences of the whole request, so all of it must identify the operation.
    const intent = { ...this.intentOf(scene, request), key: JSON.stringify(request) };
    return this.attempt(scene, attempt, intent, signal, async (operation) => {
      const quick = request.kind === 'tool' && this.quickReads.has(findOwnTool(scene, request.name));
      const error = await problemOf(scene, operation);
      // A model's answer that misses its schema is of no use. A write that missed its own has still happened.
      if (operation.status !== 'succeeded' || (error && request.kind === 'model')) {
        return { quick, succeeded: false, error, denial: operation.denial };
      }
      const result = await scene.content.readOptional(scene.state.id, operation.result);
      const editedArgs = operation.edit && (await scene.content.read(scene.state.id, operation.input));
      return {
        quick,
        editedArgs,
        reused: operation.reused,
        result: request.kind === 'model' ? answerOf(result as StoredReply) : result,
      };
    });
  }

  async undo(
    run: Run,
    request: Attempt & { index: number },
    signal: AbortSignal,
  ): Promise<Verdict<Done & { isLast: boolean }>> {
    const { index } = request;
    const scene = await sceneOf(this.stage, run);
    const write = index > 0 ? (await readySteps(scene))[index - 1] : undefined;
    return this.attempt(
      scene,
      request,
      await (write ? stepIntent(scene, write) : planIntent(scene)),
      signal,
      async (operation, state) => {
        if (write && operation.status === 'succeeded')
          await markUndone(scene.trail, { runId: state.id, operationId: operation.operationId });
        return { isLast: index >= (await readySteps({ ...scene, state })).length };
      },
    );
  }

  private intentOf(scene: Scene, request: Request): Intent {
    switch (request.kind) {
      case 'model':
        return modelIntent(scene, this.transcripts, request);
      case 'approval':
        return approvalIntent(scene, request);
      case 'agent':
        return agentIntent(
          scene,
          { name: request.name, text: JSON.stringify({ task: request.task }) },
          request.trusted,
        );
      case 'tool':
        return toolIntent(scene, { name: request.name, text: JSON.stringify(request.args ?? {}) });
    }
  }

  private async attempt<T>(
    scene: Scene,
    { runId, at, step, occurrence, attempt }: Attempt,
    intent: Intent,
    signal: AbortSignal,
    describe: (operation: Operation, state: RunState) => Promise<T>,
  ): Promise<Verdict<Done & T>> {
    const verdict = await this.gate.attempt(scene.run, { runId, at, step, occurrence, attempt }, intent, signal);
    if (verdict.kind !== 'done') return verdict;
    const { state } = (await scene.trail.journal.reach(runId, verdict.at)) as Run;
    const operation = state.operations.get(verdict.value.operationId) as Operation;
    if (operation.kind === 'tool') this.quickReads.observe(findOwnTool(scene, operation.name), operation);
    return { ...verdict, value: { ...verdict.value, ...(await describe(operation, state)) } };
  }
}

async function callsOf({ content, state }: Scene, model: Operation | undefined): Promise<ToolCallPart[]> {
  return toolCallsOf(await content.read<StoredReply>(state.id, model?.result as ContentRef));
}
