import { ReadableStream } from 'node:stream/web';
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
} from '@ai-sdk/provider';

export interface ScriptedCall {
  tool: string;
  /** Text is passed on as it is, so that a test can send broken JSON. */
  args?: object | string;
  id?: string;
}

/** An answer, one tool call, or several that run in parallel. */
export type ScriptedReply = string | ScriptedCall | ScriptedCall[];

/** What the model was sent. */
export interface ScriptedTurn {
  /** The number of replies that the model has given in this run. */
  turn: number;
  /** The text of the last user message. */
  input: string;
  /** The results of the last reply's tool calls. An error is its message. */
  results: unknown[];
  prompt: LanguageModelV4Prompt;
  signal: AbortSignal | undefined;
}

type Replier = (turn: ScriptedTurn) => ScriptedReply | Promise<ScriptedReply>;

/**
 * A model that gives the replies of a script in order, or asks a function for each. It finds its place from the
 * prompt, so one model serves many runs at once and survives a restart.
 */
export function scriptedModel(script: (ScriptedReply | Replier)[] | Replier): LanguageModelV4 {
  const doGenerate = async (options: LanguageModelV4CallOptions): Promise<LanguageModelV4GenerateResult> => {
    const seen = read(options);
    const entry = typeof script === 'function' ? script : script[seen.turn];
    if (entry === undefined) {
      throw Object.assign(new Error(`The script has no reply number ${seen.turn + 1}. Add one.`), { statusCode: 400 });
    }
    const reply = typeof entry === 'function' ? await entry(seen) : entry;
    return {
      content: contentOf(reply, seen.turn),
      finishReason: { unified: typeof reply === 'string' ? 'stop' : 'tool-calls', raw: undefined },
      // Made-up figures: a token for each message in, and one out.
      usage: {
        inputTokens: { total: seen.prompt.length, noCache: seen.prompt.length, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 1, text: 1, reasoning: 0 },
      },
      warnings: [],
    };
  };
  return {
    specificationVersion: 'v4',
    provider: 'scripted',
    modelId: 'scripted',
    supportedUrls: {},
    doGenerate,
    doStream: async (options) => ({ stream: streamOf(await doGenerate(options)) }),
  };
}

function read({ prompt, abortSignal }: LanguageModelV4CallOptions): ScriptedTurn {
  const last = prompt.at(-1);
  const said = prompt.findLast((message) => message.role === 'user')?.content ?? [];
  return {
    turn: prompt.reduce((count, { role }) => count + Number(role === 'assistant'), 0),
    input: said.map((part) => (part.type === 'text' ? part.text : '')).join(''),
    results:
      last?.role === 'tool' ? last.content.map((part) => (part as { output: { value?: unknown } }).output.value) : [],
    prompt,
    signal: abortSignal,
  };
}

function contentOf(reply: ScriptedReply, turn: number): LanguageModelV4Content[] {
  if (typeof reply === 'string') return [{ type: 'text', text: reply }];
  return [reply].flat().map(({ tool, args = {}, id }, index) => ({
    type: 'tool-call',
    toolCallId: id ?? `call_${turn + 1}_${index + 1}`,
    toolName: tool,
    input: typeof args === 'string' ? args : JSON.stringify(args),
  }));
}

/** Text comes word by word. */
function streamOf({
  content,
  finishReason,
  usage,
}: LanguageModelV4GenerateResult): ReadableStream<LanguageModelV4StreamPart> {
  const parts = content.flatMap((part): LanguageModelV4StreamPart[] =>
    part.type === 'text'
      ? [
          { type: 'text-start', id: 'text' },
          ...part.text.split(/(?= )/).map((delta) => ({ type: 'text-delta' as const, id: 'text', delta })),
          { type: 'text-end', id: 'text' },
        ]
      : [part as LanguageModelV4StreamPart],
  );
  return ReadableStream.from([...parts, { type: 'finish', finishReason, usage } as const]);
}
