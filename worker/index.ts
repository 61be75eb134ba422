export { listen } from '../server/listen.js';
export { loadConfig } from './config-file.js';
export { createLog } from './log.js';
export { type LedgerunPlugin, ledgerunPlugin, type PluginOptions } from './plugin.js';
export { type Runtime, type RuntimeOptions, startRuntime } from './runtime.js';
export { type TemporalSettings, temporalFromEnv } from './temporal/settings.js';
