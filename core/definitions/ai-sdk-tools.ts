import { z } from 'zod';
import { LedgerunError, messageOf } from '../errors.js';
import type { Schema } from './schema.js';
import { type AnyTool, defineTool, type RunInfo } from './tool.js';

interface AiSdkSchema {
  jsonSchema: Record<string, unknown>;
  validate?(value: unknown): Promise<{ success: boolean; value?: unknown; error?: unknown }>;
}

/** The parts of an AI SDK tool that we use. */
interface AiSdkTool {
  description?: string;
  inputSchema: Schema | AiSdkSchema | (() => AiSdkSchema);
  needsApproval?: boolean | ((args: unknown, options: object) => unknown);
  execute?(args: unknown, options: object): unknown;
  toModelOutput?(result: { toolCallId: string; input: unknown; output: unknown }): Promise<{ value?: unknown }>;
}

type Overrides = Partial<Omit<AnyTool, 'name' | 'input' | 'run'>>;

/**
 * Adopts an AI SDK tool set. A tool asks for approval where its `needsApproval` says so. The AI SDK does not say
 * what a tool changes, so each is irreversible unless `overrides` says otherwise.
 */
export function aiSdkTools<Set extends Record<string, object>>(
  tools: Set,
  overrides: { [Name in keyof Set]?: Overrides } = {},
): AnyTool[] {
  const stray = Object.keys(overrides).find((name) => !Object.hasOwn(tools, name));
  if (stray)
    throw new LedgerunError('invalid', `aiSdkTools has overrides for "${stray}", which is not in the tool set.`);
  return Object.entries(tools).map(([name, tool]) =>
    defineTool({ ...adopt(name, tool as AiSdkTool), ...overrides[name] }),
  );
}

function adopt(name: string, tool: AiSdkTool): AnyTool {
  const { execute, needsApproval, toModelOutput } = tool;
  if (!execute)
    throw new LedgerunError(
      'invalid',
      `The AI SDK tool "${name}" has no \`execute\`, so it cannot pass the gate. Leave it out.`,
    );
  // The transcript stays with the runtime. The run's `context` stands in for the AI SDK's.
  const options = (toolCallId: string, { context }: RunInfo) => ({
    toolCallId,
    messages: [],
    context,
    experimental_context: context,
  });

  const run: AnyTool['run'] = async (input, ctx) => {
    let output = await execute.call(tool, input, { ...options(ctx.operationId, ctx), abortSignal: ctx.signal });
    if (Symbol.asyncIterator in Object(output))
      for await (const part of output as AsyncIterable<unknown>) output = part;
    return toModelOutput ? (await toModelOutput({ toolCallId: ctx.operationId, input, output })).value : output;
  };
  const approval: AnyTool['approval'] =
    typeof needsApproval === 'function'
      ? async (args, info) => ((await needsApproval(args, options('', info))) ? 'call' : 'none')
      : needsApproval
        ? 'call'
        : 'none';
  // A tool's version is a digest of its source, which must be theirs and not this wrapper's.
  run.toString = () => `${execute}${toModelOutput ?? ''}`;
  return { name, description: tool.description ?? '', input: standard(tool.inputSchema), approval, run };
}

function standard(given: AiSdkTool['inputSchema']): Schema {
  if ('~standard' in Object(given)) return given as Schema;
  const { jsonSchema, validate } = (typeof given === 'function' ? given() : given) as AiSdkSchema;
  const check: Schema['~standard']['validate'] = validate
    ? async (value) => {
        const result = await validate(value);
        return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
      }
    : z.fromJSONSchema(jsonSchema)['~standard'].validate;
  return { '~standard': { validate: check, jsonSchema: { input: () => jsonSchema } } };
}
