export { ledgerunAgent } from './agent-workflow.js';
export { defineWorkflow, type RunWorkflow } from './define-workflow.js';
export { OperationFailed, type Question, type Run, type Started, type ToolOutcome } from './run.js';
export { RunEnded } from './session.js';
