export { type WorkspaceOptions, workspaceTools } from './activities/workspace.js';
export { type Placement, singleRequest } from './core/decisions/classify.js';
export {
  type Agent,
  defineAgent,
  type LanguageModel,
  type ModelSettings,
  type Skill,
} from './core/definitions/agent.js';
export { aiSdkTools } from './core/definitions/ai-sdk-tools.js';
export type { ApprovalRule, ApprovalSetting } from './core/definitions/approval.js';
export {
  type HttpRequest,
  httpTool,
  type SshRequest,
  type SshResult,
  sshTool,
} from './core/definitions/channel-tools.js';
export { type Config, defineConfig } from './core/definitions/config.js';
export { type Credential, defineCredential, type SecretSource } from './core/definitions/credential.js';
export type { Criterion, Judgement, Trajectory, TrajectoryStep } from './core/definitions/criteria.js';
export type {
  ArtifactRecord,
  CheckRecord,
  MutationRecord,
  RetrievalRecord,
  Task,
} from './core/definitions/evidence.js';
export type { BreakerSettings, BudgetSettings } from './core/definitions/limits.js';
export { type McpOptions, type McpServer, mcpTools } from './core/definitions/mcp-tools.js';
export type { Route, RouteRequest } from './core/definitions/route.js';
export {
  defineTool,
  type Finding,
  type Look,
  type Mutation,
  type RetrySettings,
  type RunInfo,
  type Tool,
  type ToolContext,
} from './core/definitions/tool.js';
export type { OidcSettings } from './core/definitions/trust.js';
export type { Duration } from './core/duration.js';
export { LedgerunError, ToolError } from './core/errors.js';
export type { Message } from './core/schemas/messages.js';
export { sensitive } from './core/text/marks.js';
