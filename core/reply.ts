/** A part of a model's reply. Fields that we do not know are kept, and sent back to the provider. */
export interface ReplyPart {
  type: string;
  text?: string;
  data?: string;
  providerMetadata?: unknown;
}

export interface ToolCallPart extends ReplyPart {
  toolCallId: string;
  toolName: string;
  input: string;
}

/** A model's reply as the trail stores it. */
export interface StoredReply {
  content: ReplyPart[];
  finishReason: string;
  /** The model and response id that the provider reported. */
  modelId?: string;
  responseId?: string;
  /** The text of the answer, where the provider tells it from remarks and drafts. */
  structuredOutputText?: string;
  /** The answer, parsed by the schema that it was asked to fit. */
  output?: unknown;
}

export function toolCallsOf({ content }: StoredReply): ToolCallPart[] {
  return content.filter((part): part is ToolCallPart => part.type === 'tool-call');
}

export function textOf({ content }: StoredReply): string {
  return content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** What is to fit an output schema. */
export function outputTextOf(reply: StoredReply): string {
  return reply.structuredOutputText ?? textOf(reply);
}

export function answerOf(reply: StoredReply): unknown {
  return 'output' in reply ? reply.output : textOf(reply);
}
