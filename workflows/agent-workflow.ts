import type { AnyTool } from '../core/definitions/tool.js';
import { agentLoop, firstTurn, type Turn } from './agent-loop.js';
import { type RunWorkflow, workflowOf } from './define-workflow.js';

/** The workflow of every agent that brings none of its own. */
export const ledgerunAgent: RunWorkflow = workflowOf<AnyTool, Turn>((run, { conversation, external }) =>
  external ? run.steps.end() : agentLoop(run.steps, conversation, run.state ?? firstTurn),
);
