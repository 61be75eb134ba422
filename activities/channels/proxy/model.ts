import { createParser } from 'eventsource-parser';
import type { Bound } from '../../../core/decisions/cost.js';
import type { Provider } from '../../../core/definitions/credential.js';
import type { TokenUsage } from '../../../core/schemas/fields.js';
import type { Answer } from '../http/exchange.js';
import { IMAGE_TOKENS } from '../model/bound.js';
import type { ParsedRequest } from './request.js';

type Counts = Record<string, unknown>;

/** For a request that names no cap. No current model writes more. */
const UNCAPPED_OUTPUT_TOKENS = 128_000;
const TOOL_PREAMBLE_TOKENS = 500;
/** So that sums of counts stay exact. */
const MAX_TOKENS = 2 ** 40;

const count = (value: unknown): number =>
  Number.isSafeInteger(value) && (value as number) > 0 ? Math.min(value as number, MAX_TOKENS) : 0;

/** The model's name goes into the journal, so it must be no more than a name. */
export function modelOf({ body }: ParsedRequest): string | undefined {
  const { model } = Object(body) as Counts;
  return typeof model === 'string' && /^[\w.:/@[\]-]{1,100}$/.test(model) ? model : undefined;
}

/** No token is shorter than a byte. What the provider adds from its own store is recorded as an overrun. */
export function boundOf({ body, raw, path }: ParsedRequest): Bound {
  const { max_tokens, max_completion_tokens, max_output_tokens, n, best_of, prompt } = body as Counts;
  const cap =
    Math.max(count(max_tokens), count(max_completion_tokens), count(max_output_tokens)) || UNCAPPED_OUTPUT_TOKENS;
  const answers = Math.max(1, count(n), count(best_of)) * (Array.isArray(prompt) ? prompt.length : 1);
  return {
    inputTokens: Buffer.byteLength(raw.body ?? '') - pastImageTokens(body) + TOOL_PREAMBLE_TOKENS,
    outputTokens: /embeddings\/*$/i.test(path) ? 0 : Math.min(cap * answers, MAX_TOKENS),
  };
}

/** The bytes of inline images that are more than any model counts for them, in OpenAI's form and in Anthropic's. */
function pastImageTokens(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const { type, source, image_url: link } = value as Counts;
  const url = typeof link === 'string' ? link : Object(link).url;
  const data = type === 'image' ? Object(source).data : (type === 'image_url' || type === 'input_image') && url;
  if (typeof data === 'string') return Math.max(0, data.length - IMAGE_TOKENS);
  // Only where messages and their parts are: a tool's arguments may look the same, and are read as text.
  const { messages, input, content } = value as Counts;
  const below = Array.isArray(value) ? value : [messages, content, type === undefined && input].filter(Array.isArray);
  return below.reduce((sum: number, part) => sum + pastImageTokens(part), 0);
}

/** A stream of completions reports its usage only if asked. Gives the body that asks, if this one does not. */
export function askingForUsage({ body, path, raw }: ParsedRequest): Buffer | undefined {
  const { stream, stream_options: options } = body as { stream?: boolean; stream_options?: Counts };
  if (stream !== true || options?.include_usage || !/completions\/*$/i.test(path)) return undefined;
  // The text is kept where it can be, since `body` holds a number past 2^53, such as a seed, as a string.
  if (options === undefined)
    return Buffer.from(`${raw.body?.trimEnd().slice(0, -1)},"stream_options":{"include_usage":true}}`);
  return Buffer.from(JSON.stringify({ ...(body as object), stream_options: { ...options, include_usage: true } }));
}

/** That report has no choices, which would trip a client that did not ask for it. */
export function withoutUsage(write: (piece: Buffer) => void): (piece: Buffer) => void {
  let [rest, seam, isDone] = ['', '', false];
  return (piece) => {
    if (isDone) return write(piece);
    const text = piece.toString('latin1');
    rest += text;
    // Only the new piece is searched, or a long event would take quadratic time.
    seam = seam.slice(-'[DONE]'.length) + text;
    if (!/\n\r?\n|\[DONE\]/.test(seam)) return;
    const events = rest.split(/(?<=\n\r?\n)/);
    const last = events.at(-1) as string;
    isDone = /^data: *\[DONE\]/m.test(last);
    rest = isDone || /\n\r?\n$/.test(last) ? '' : (events.pop() as string);
    const kept = events.filter((event) => !(/"choices":\s*\[\]/.test(event) && /"usage":\s*\{/.test(event)));
    if (kept.length > 0) write(Buffer.from(kept.join(''), 'latin1'));
  };
}

/** What the provider reported, in one answer or over a stream. Nothing, unless it got to its final count. */
export function usageIn(api: Provider, { headers, body }: Answer): TokenUsage | undefined {
  const usage: Counts = {};
  let isFinal = false;
  const take = (json: string): void => {
    if (!json.includes('"usage"')) return;
    const data = JSON.parse(json);
    const reported = data.usage ?? data.response?.usage;
    isFinal ||= Boolean(reported);
    for (const [name, value] of Object.entries(reported ?? data.message?.usage ?? {}))
      usage[name] = value ?? usage[name];
  };
  try {
    if (!headers['content-type']?.startsWith('text/event-stream')) take(body.toString());
    else createParser({ onEvent: ({ data }) => take(data) }).feed(`${body}\n\n`);
  } catch {
    return undefined;
  }
  const input = Object(usage.input_tokens_details ?? usage.prompt_tokens_details);
  const output = Object(usage.output_tokens_details ?? usage.completion_tokens_details);
  const cacheReadTokens = count(usage.cache_read_input_tokens ?? input.cached_tokens);
  const cacheWriteTokens = count(usage.cache_creation_input_tokens ?? input.cache_write_tokens);
  // Anthropic's count of the input leaves out what was cached.
  const inputTokens =
    count(usage.input_tokens ?? usage.prompt_tokens) + (api === 'anthropic' ? cacheReadTokens + cacheWriteTokens : 0);
  const outputTokens = count(usage.output_tokens ?? usage.completion_tokens);
  if (!isFinal || inputTokens + outputTokens === 0) return undefined;
  return {
    inputTokens,
    outputTokens,
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: count(output.reasoning_tokens),
  };
}
