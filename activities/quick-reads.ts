import type { AnyTool } from '../core/definitions/tool.js';
import { effectOf } from '../core/definitions/tool-rules.js';
import type { Operation } from '../core/state/run.js';

const QUICK_MS = 250;
/** After a slow call, a tool must be quick this many times in a row to count as quick again. */
const PROBATION = 10;

/**
 * Which reads this worker has seen to be quick. They run as local activities, which save Temporal a task but
 * hold up the run's signals and other calls while they last.
 */
export class QuickReads {
  private readonly owed = new WeakMap<AnyTool, number>();

  observe(tool: AnyTool | undefined, operation: Operation | undefined): void {
    const durationMs = operation?.calls.at(-1)?.finished?.durationMs;
    if (!tool || durationMs === undefined) return;
    this.owed.set(tool, durationMs > QUICK_MS ? PROBATION : Math.max(0, (this.owed.get(tool) ?? 0) - 1));
  }

  has(tool: AnyTool | undefined): boolean {
    return tool !== undefined && effectOf(tool) === 'read' && this.owed.get(tool) === 0;
  }
}
