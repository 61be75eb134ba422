import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import type { Message } from '../schemas/messages.js';
import { type Credential, credentialShape } from './credential.js';
import { OWN_WORDS, type Task, tasks } from './evidence.js';
import { type BreakerSettings, type BudgetSettings, breakerSettings, budgetSettings } from './limits.js';
import { isMcpServer, type McpServer } from './mcp-tools.js';
import { anySchema, callback, check, label, name, objectSchema, type Schema, uniquelyNamed } from './schema.js';
import { type AnyContext, type AnyTool, type RetrySettings, type RunInfo, toolShape } from './tool.js';
import { retrySettings, timeout } from './tool-rules.js';

/** A language model from an AI SDK provider: version 6 (specification v3) or 7 (v4). */
export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

const settings = z.strictObject({
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().optional(),
  topP: z.number().optional(),
  topK: z.number().optional(),
  presencePenalty: z.number().optional(),
  frequencyPenalty: z.number().optional(),
  stopSequences: z.array(z.string()).optional(),
  seed: z.int().optional(),
  reasoning: z.string().optional(),
  /** Sent, but never recorded: they may hold a secret. */
  headers: z.record(z.string(), z.string()).optional(),
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
});

export type ModelSettings = z.infer<typeof settings>;

/** A named, versioned block of instructions. */
export interface Skill {
  name: string;
  version?: string;
  instructions: string;
}

type PerRun<T, Context> = T | ((run: RunInfo<Context>) => T | Promise<T>);

export interface Agent<Context = AnyContext> {
  name: string;
  description?: string;
  /** An agent with a `workflow` needs one only if that calls a model. */
  model?: PerRun<LanguageModel, Context>;
  /** The name under which your own workflow is exported. It takes the place of the built-in loop. */
  workflow?: string;
  instructions?: PerRun<string, Context>;
  skills?: Skill[];
  tools?: (AnyTool | McpServer)[];
  /** It is a process that `ledgerun exec` launches, such as a coding agent, and so has no model of ours. */
  external?: boolean;
  /** For an external agent: the credentials for which it gets a base URL. */
  credentials?: Credential[];
  /** Sub-agents. The model sees each as a tool that takes a task. */
  agents?: Agent[];
  /** The model sees the ids of what it did and read, and gets the tools `claim`, `cite` and `note`. */
  claims?: boolean;
  /** It takes no irreversible step, and does not complete, over a gap that nobody has accepted. */
  critical?: boolean;
  /** A launch can give others. */
  tasks?: Task[];
  settings?: ModelSettings;
  /** Have the provider send tokens as they come. A launch can ask for that too. */
  stream?: boolean;
  /** Chooses what the model is sent of a transcript. The trail keeps the whole, and records the choice. */
  trim?(messages: readonly Message[], run: RunInfo<Context>): readonly Message[] | Promise<readonly Message[]>;
  breakers?: BreakerSettings;
  /** The schema of the `context` that a launch must supply. */
  context?: Schema<Context>;
  /** The schema of the final answer. */
  output?: Schema;
  budget?: BudgetSettings;
  /** After an answer, wait for the next message, until the run is closed or `idleTimeout` passes. */
  conversation?: boolean;
  /** Default: `'24h'`. */
  idleTimeout?: Duration;
  /** For one model call. Default: `'10m'`. */
  timeout?: Duration;
  /** For model calls. */
  retry?: RetrySettings;
  /** The account that the model's provider sees. Default: the provider's name. */
  externalPrincipal?: string;
  version?: string;
}

export const languageModel = z.custom<LanguageModel>((value) => {
  const model = value as LanguageModel | undefined;
  return typeof model?.doGenerate === 'function' && ['v3', 'v4'].includes(model.specificationVersion);
}, "must be a model from an AI SDK 6 or 7 provider, such as openai('gpt-5')");

const toolOrServer = z.custom<{ name: string }>().superRefine((tool, context) => {
  if (Array.isArray(tool)) context.addIssue('is a list: spread it, as in tools: [...mcpTools({ … })]');
  else if (!isMcpServer(tool))
    for (const issue of toolShape.safeParse(tool).error?.issues ?? []) context.addIssue({ ...issue });
});

export const agentShape = z
  .strictObject({
    name,
    description: z.string().optional(),
    model: z
      .union(
        [languageModel, z.custom((value) => typeof value === 'function' && !('languageModel' in value))],
        "must be a model from an AI SDK 6 or 7 provider, such as openai('gpt-5'), or a function that gives one",
      )
      .optional(),
    workflow: name.optional(),
    agents: z
      .array(
        z.custom<{ name: string }>(
          (value) => typeof (value as Agent | undefined)?.name === 'string',
          'must be an agent',
        ),
      )
      .optional(),
    stream: z.boolean().optional(),
    trim: callback.optional(),
    breakers: breakerSettings.optional(),
    instructions: z.union([z.string(), callback], 'must be text, or a function that gives text').optional(),
    skills: uniquelyNamed(z.strictObject({ name, version: label.optional(), instructions: z.string() })).optional(),
    tools: uniquelyNamed(toolOrServer).optional(),
    claims: z.boolean().optional(),
    critical: z.boolean().optional(),
    tasks: tasks.optional(),
    external: z.boolean().optional(),
    credentials: uniquelyNamed(credentialShape.refine(({ origin }) => origin, 'needs an `origin`')).optional(),
    settings: settings.optional(),
    context: anySchema.optional(),
    output: objectSchema.optional(),
    budget: budgetSettings.optional(),
    conversation: z.boolean().optional(),
    idleTimeout: duration.optional(),
    timeout: timeout.optional(),
    retry: retrySettings.optional(),
    externalPrincipal: label.optional(),
    version: label.optional(),
  })
  .superRefine(({ model, workflow, external, credentials, conversation, claims, tools = [], agents = [] }, context) => {
    const taken = [...tools, ...agents].find(
      ({ name }) => OWN_WORDS.includes(name) && (claims || name === 'begin_task'),
    );
    if (taken) context.addIssue(`"${taken.name}" is the name of a tool that ledgerun adds: rename yours`);
    if (external && (model || workflow || conversation))
      context.addIssue('An external agent has no `model`, `workflow` or `conversation`');
    if (credentials && !external)
      context.addIssue('Only an external agent takes `credentials`. Give each tool its `credential`');
    if (agents.some((agent) => !(agent as Agent).external !== !external))
      context.addIssue('An agent and its sub-agents are all external, or none is');
    if (!model && !workflow && !external)
      context.addIssue("It needs a `model`, such as openai('gpt-5'), or a `workflow`");
    const twice = agents.find((agent, index) =>
      [...tools, ...agents.slice(0, index)].some((other) => other.name === agent.name),
    );
    if (twice) context.addIssue(`The model would see two tools named "${twice.name}": rename the sub-agent`);
  });

export function defineAgent<Context = undefined>(agent: Agent<Context>): Agent<Context> {
  check(agentShape, agent, `Agent "${agent?.name}"`);
  return agent;
}

/** The tools that are known without asking a server. */
export function ownTools({ tools = [] }: Agent): AnyTool[] {
  return tools.filter((tool): tool is AnyTool => !isMcpServer(tool));
}

export function credentialsOf({ tools = [], credentials = [] }: Agent): Credential[] {
  return [...credentials, ...tools.flatMap((tool) => (isMcpServer(tool) ? tool.mcp : tool).credential ?? [])];
}
