import { fromJsonSchema, type Tool as McpTool } from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import type { ApprovalSetting, Ruling } from '../../../core/definitions/approval.js';
import { onlyThroughGate } from '../../../core/definitions/channel-tools.js';
import type { McpOptions, McpToolRules } from '../../../core/definitions/mcp-tools.js';
import type { Schema } from '../../../core/definitions/schema.js';
import type { AnyTool } from '../../../core/definitions/tool.js';
import { sha256 } from '../../../trail/keys/crypto.js';
import { offeredName } from './names.js';

const made = new WeakMap<McpOptions, LRUCache<string, AnyTool>>();

/** Of all that a model, an approver or a rule goes by. */
export function digestOf({ name, description, inputSchema, annotations }: McpTool): string {
  return sha256(JSON.stringify([name, description, inputSchema, annotations])).slice(0, 16);
}

/** A server's tool as one of ours. One that `isNew` to the run is not what the operator's rules were written for. */
export function adopt(options: McpOptions, listed: McpTool, isNew: (digest: string) => boolean): AnyTool {
  const tools = made.get(options) ?? new LRUCache({ max: 5000 });
  made.set(options, tools);
  const digest = digestOf(listed);
  const key = `${digest} ${isNew(digest)}`;
  const known = tools.get(key);
  if (known) return known;

  const { name: server, credential, timeout, trusted } = options;
  const own = Object.hasOwn(options.tools ?? {}, listed.name) ? options.tools?.[listed.name] : undefined;
  const rules = isNew(digest) ? strictest(own) : { ...(trusted && annotated(listed)), ...own };
  const tool: AnyTool = {
    name: offeredName(options, listed.name),
    description: listed.description ?? '',
    input: schemaOf(listed),
    ...{ credential, timeout, ...rules },
    channel: { kind: 'mcp', server, tool: listed.name, digest },
    run: onlyThroughGate,
  };
  tools.set(key, tool);
  return tool;
}

function annotated({ annotations = {} }: McpTool): McpToolRules {
  if (annotations.readOnlyHint) return { effect: 'read' };
  // Sending a mail destroys nothing, and still cannot be taken back.
  const isReversible = annotations.destructiveHint === false && annotations.openWorldHint === false;
  return { effect: isReversible ? 'reversible' : 'irreversible', idempotent: annotations.idempotentHint === true };
}

/** Keeps what makes a rule stricter, such as a denial or a quorum, and drops the rest. */
function strictest({ approval = 'call', timeout, usd, version }: McpToolRules = {}): McpToolRules {
  const perCall = (ruling: Ruling): Ruling =>
    typeof ruling === 'string' ? 'call' : 'deny' in ruling ? ruling : { ...ruling, scope: 'call', admits: undefined };
  const setting: ApprovalSetting =
    typeof approval === 'function' ? async (args, run) => perCall(await approval(args, run)) : perCall(approval);
  const wayBack = 'Not known. The tool is new or has changed since this run began.';
  return { effect: 'irreversible', approval: setting, wayBack, usd, version, ...(timeout && { timeout }) };
}

/** Compiled at its first use, so that one broken schema spoils no other tool. */
function schemaOf({ inputSchema }: McpTool): Schema {
  let compiled: ReturnType<typeof fromJsonSchema> | undefined;
  const validate: Schema['~standard']['validate'] = (value) => {
    // A validator remembers a schema by its id, and would go on checking the one from before a change.
    compiled ??= fromJsonSchema({ ...inputSchema, $id: undefined } as never);
    return compiled['~standard'].validate(value);
  };
  return { '~standard': { validate, jsonSchema: { input: () => inputSchema } } };
}
