import { validate } from './definitions/schema.js';
import type { AnyTool, RunInfo } from './definitions/tool.js';
import { messageOf } from './errors.js';
import { isPlain, isTooDeep } from './json.js';
import { limits } from './limits.js';
import type { EventOf } from './schemas/events.js';

/**
 * Arguments as a tool gets them, and as JSON for approvers and the record. Where a schema makes something that JSON
 * cannot show, such as a Set, `json` is what it was made from, and `plain` is false.
 */
export type Parsed = { args: unknown; json: string; plain: boolean } | { problem: string };

export async function parseArguments(tool: AnyTool, text: string): Promise<Parsed> {
  try {
    const value: unknown = JSON.parse(text.trim() || '{}');
    if (isTooDeep(value)) return { problem: `They nest deeper than ${limits.jsonDepth} levels.` };
    const result = await validate(tool.input, value);
    if ('problem' in result) return result;
    const plain = isPlain(result.value);
    return { args: result.value, json: JSON.stringify(plain ? result.value : value), plain };
  } catch (error) {
    return { problem: `They are not JSON: ${messageOf(error)}` };
  }
}

export function infoOf(
  {
    runId,
    tenant,
    initiator,
    work,
    data,
  }: Pick<EventOf<'run.started'>, 'runId' | 'tenant' | 'initiator' | 'work' | 'data'>,
  context: unknown,
): RunInfo {
  return { runId, agent: data.agent, tenant, initiator, work: work ?? undefined, context, labels: { ...data.labels } };
}
