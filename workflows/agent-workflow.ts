import type { AnyTool } from '../core/definitions/tool.js';
import { agentLoop, firstTurn, type Turn } from './agent-loop.js';
import { type RunWorkflow, workflowOf } from './define-workflow.js';
import { type Undoing, undoLoop } from './undo-loop.js';

/** The workflow of every agent that brings none of its own. */
export const ledgerunAgent: RunWorkflow = workflowOf<AnyTool, Turn & Undoing>(({ steps, state }, input) => {
  if (input.external) return steps.end();
  return input.undo ? undoLoop(steps, state ?? { index: 0 }) : agentLoop(steps, input.conversation, state ?? firstTurn);
});
