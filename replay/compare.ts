import { createTwoFilesPatch } from 'diff';
import type { Setup } from '../activities/channels/model/generate.js';
import { newMessages, Transcripts } from '../activities/channels/model/transcript.js';
import { trim } from '../activities/channels/model/trim.js';
import { type Asked, resolveModel } from '../activities/channels/model.js';
import { ownWordsTools } from '../activities/evidence/own-words.js';
import { scrubJson } from '../activities/gate/scrub.js';
import { offlineTools } from '../activities/playback/calls.js';
import { amongRecorded } from '../activities/playback/generated.js';
import { parseArguments } from '../core/arguments.js';
import { policyOf } from '../core/decisions/policy.js';
import { type Agent, ownTools } from '../core/definitions/agent.js';
import type { AnyTool, RunInfo } from '../core/definitions/tool.js';
import { effectOf } from '../core/definitions/tool-rules.js';
import { messageOf } from '../core/errors.js';
import { cut, sortedKeys } from '../core/json.js';
import { infoOf } from '../core/run-info.js';
import { type RunInput, toMessages } from '../core/schemas/messages.js';
import type { Operation } from '../core/state/run.js';
import { MASKED, maskSecrets } from '../core/text/masks.js';
import { serverToolsOf } from './playback.js';
import type { Recording } from './recording.js';

/** The first thing that today's code would do in another way. */
export class Difference extends Error {
  constructor(
    readonly step: string | null,
    what: string,
    /** From the recording to today. */
    readonly diff = '',
  ) {
    super(what);
  }
}

const DIFF_CHARS = 8000;

/** Compares what today's agent would send with what a run did send. Without an agent, the recorded definition stands. */
export class Comparison {
  private readonly transcripts: Transcripts;
  private readonly info: RunInfo;
  private readonly source: { state: Recording['state']; content: Recording };
  private lastSetup = '';

  constructor(
    private readonly recording: Recording,
    private readonly agent: Agent | undefined,
    transcripts = new Transcripts(),
  ) {
    const { state } = recording;
    this.transcripts = transcripts;
    this.info = infoOf(state.start, recording.value(state.start.content.context));
    this.source = { state, content: recording };
  }

  async model(operation: Operation, asked: Asked): Promise<void> {
    const { recording, agent, info, source } = this;
    const { step, setup: ref } = operation;
    const added = 'kind' in asked ? toMessages(asked.input as RunInput) : await newMessages(source, asked);
    this.same(step, 'The model is sent other messages.', recording.json(operation.input), JSON.stringify(added));
    if (!agent || !ref) return;

    const failed = (error: unknown): never => {
      const why = recording.maskText(messageOf(error));
      throw new Difference(step, `The model, instructions, tools or trim of ${agent.name} fail: ${why}`);
    };
    const toolbox = {
      offered: async () => [
        ...ownTools(agent),
        ...ownWordsTools(source.state),
        ...offlineTools(agent, serverToolsOf(recording, agent, ref)),
      ],
    };
    const { model, setup } = await resolveModel({ ...source, agent, info, toolbox }, asked).catch(failed);
    this.same(step, 'Another model is called.', JSON.stringify(operation.name), JSON.stringify(model.modelId));
    const json = JSON.stringify(setup);
    if (ref.digest + json !== this.lastSetup)
      this.sameSetup(step, recording.value(ref) as Setup, JSON.parse(scrubJson(json)));
    this.lastSetup = ref.digest + json;

    const trimmed = recording.prepared(operation)?.content.trimmed;
    if (!trimmed && !agent.trim) return;
    const whole = (await this.transcripts.through(source, asked.follows)).messages.concat(added);
    const choice = await trim(agent, info, whole).catch(failed);
    this.same(
      step,
      'The transcript is trimmed in another way.',
      trimmed ? recording.json(trimmed) : '"not at all"',
      choice.json ?? '"not at all"',
    );
  }

  /** `text` is the arguments as they were asked for. */
  async call(operation: Operation, name: string, text: string): Promise<void> {
    const { recording, agent } = this;
    const { step, denial, kind } = operation;
    const isForeign = !recording.state.start.data.tools[name] && denial !== 'unknown_tool';
    const setup = isForeign && recording.state.operations.get(operation.follows ?? '')?.setup;
    const tool =
      agent &&
      (setup ? offlineTools(agent, serverToolsOf(recording, agent, setup)) : ownTools(agent)).find(
        (one) => one.name === name,
      );
    // Only the server could check them.
    if (isForeign && denial === 'schema') return;
    if (!agent || operation.played || (!tool && (isForeign || kind === 'agent' || denial === 'unknown_tool'))) return;
    if (!tool) throw new Difference(step, `The tool ${name} is gone.`);
    if (recording.isMasked && text.includes(MASKED)) return;
    const then =
      denial === 'schema' || denial === 'unknown_tool'
        ? { refused: denial }
        : { args: recording.value(recording.proposed(operation)), effect: operation.effect, rule: ruleThen(operation) };
    const now = await this.callNow(tool, text, then);
    this.same(step, `The call of ${name} differs.`, JSON.stringify(then), JSON.stringify(now));
  }

  /** Throws unless two JSON texts are the same value. */
  same(step: string | null, what: string, then: string, now: string): void {
    if (then === now) return;
    const { mask, isMasked } = this.recording;
    const [a, b] = [then, isMasked ? maskSecrets(now) : now];
    if (readable(a) === readable(b)) return;
    const patch =
      createTwoFilesPatch('recorded', 'today', readable(mask(a)), readable(mask(b)), '', '', {
        context: 3,
        timeout: 2000,
      }) ?? '';
    throw new Difference(step, what, cut(patch.slice(patch.indexOf('---')).trimEnd(), DIFF_CHARS));
  }

  private async callNow(tool: AnyTool, text: string, then: { args?: unknown; rule?: string }): Promise<object> {
    const parsed = await parseArguments(tool, text);
    if ('problem' in parsed) return { refused: 'schema' };
    const policy = await policyOf(tool, parsed.args, this.info).catch(() => ({ denial: '' }));
    const rule = 'denial' in policy ? 'denied' : policy.requirement ? 'needs approval' : 'allowed';
    return { args: await amongRecorded(tool, parsed, [then.args]), effect: effectOf(tool), rule: then.rule && rule };
  }

  private sameSetup(step: string, { instructions, tools, ...settings }: Setup, now: Setup): void {
    const { instructions: instructionsNow, tools: toolsNow, ...settingsNow } = now;
    this.same(step, 'The instructions differ.', JSON.stringify(instructions), JSON.stringify(instructionsNow));
    this.same(step, 'The model is offered other tools.', JSON.stringify(tools ?? []), JSON.stringify(toolsNow ?? []));
    this.same(
      step,
      "The model's settings or output schema differ.",
      JSON.stringify(settings),
      JSON.stringify(settingsNow),
    );
  }
}

/** Nothing, where the record does not show what the rule said of the arguments that were asked for. */
function ruleThen({ denial, approval, calls, edit }: Operation): string | undefined {
  if (edit) return undefined;
  if (denial === 'policy') return 'denied';
  const request = approval?.request;
  // A possible duplicate goes to a person whatever the rule says.
  if (request?.type === 'approval.requested' && request.data.earlier) return undefined;
  return approval || calls[0]?.prepared.approvalId ? 'needs approval' : calls.length > 0 ? 'allowed' : undefined;
}

function readable(json: string): string {
  const value: unknown = JSON.parse(json);
  return `${typeof value === 'string' ? value : JSON.stringify(value, sortedKeys, 2)}\n`;
}
