import { z } from 'zod';

const providerOptions = z.record(z.string(), z.record(z.string(), z.unknown())).optional();

const text = z.object({ type: z.literal('text'), text: z.string(), providerOptions });
const reasoning = z.object({ type: z.literal('reasoning'), text: z.string(), providerOptions });
const file = z.object({
  type: z.literal('file'),
  /** Base64, a data URL, or a URL that the provider fetches. */
  data: z.string(),
  mediaType: z.string(),
  filename: z.string().optional(),
  providerOptions,
});
const image = z.object({
  type: z.literal('image'),
  image: z.string(),
  mediaType: z.string().optional(),
  providerOptions,
});
const call = { toolCallId: z.string(), toolName: z.string(), providerOptions };
const toolCall = z.object({ type: z.literal('tool-call'), input: z.unknown(), ...call });
const toolResult = z.object({ type: z.literal('tool-result'), output: z.looseObject({ type: z.string() }), ...call });

/** An AI SDK message, as JSON. */
export const inputMessage = z.discriminatedUnion('role', [
  z.object({ role: z.literal('system'), content: z.string(), providerOptions }),
  z.object({
    role: z.literal('user'),
    content: z.union([z.string(), z.array(z.discriminatedUnion('type', [text, image, file]))]),
    providerOptions,
  }),
  z.object({
    role: z.literal('assistant'),
    content: z.union([z.string(), z.array(z.discriminatedUnion('type', [text, reasoning, file, toolCall]))]),
    providerOptions,
  }),
  z.object({ role: z.literal('tool'), content: z.array(toolResult), providerOptions }),
]);

export const runInput = z.union(
  [z.string().regex(/\S/, 'must not be empty'), z.array(inputMessage).min(1)],
  'must be text, or a list of AI SDK messages',
);

export type RunInput = z.infer<typeof runInput>;
export type Part = z.infer<typeof text | typeof reasoning | typeof file | typeof toolCall | typeof toolResult>;

/** A message of a transcript: the providers' own format, with files as text. */
export type Message = { providerOptions?: unknown } & (
  | { role: 'system'; content: string }
  | { role: 'user' | 'assistant' | 'tool'; content: Part[] }
);

export function userMessage(content: string): Message {
  return { role: 'user', content: [{ type: 'text', text: content }] };
}

export function toMessages(input: RunInput): Message[] {
  if (typeof input === 'string') return [userMessage(input)];
  return input.map((message) => {
    if (message.role === 'system') return message;
    const { content } = message;
    return {
      ...message,
      content: typeof content === 'string' ? [{ type: 'text', text: content }] : content.map(toPart),
    };
  });
}

function toPart(part: Part | z.infer<typeof image>): Part {
  if (part.type === 'image') {
    const { image: data, mediaType = 'image/*', providerOptions } = part;
    return toPart({ type: 'file', data, mediaType, providerOptions });
  }
  const inline = part.type === 'file' && /^data:([^;,]+)[^,]*;base64,/.exec(part.data);
  return inline ? { ...part, mediaType: inline[1] as string, data: part.data.slice(inline[0].length) } : part;
}
