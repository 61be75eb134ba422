export { listen } from '../server/listen.js';
export { Trail, type TrailLocation } from '../trail/trail.js';
export { loadConfig } from './config-file.js';
export { createLog } from './log.js';
export { type LedgerunPlugin, ledgerunPlugin, type PluginOptions } from './plugin.js';
export { type Runtime, type RuntimeOptions, startRuntime } from './runtime.js';
export { dataConverterOf } from './temporal/codec.js';
export { type TemporalSettings, temporalFromEnv } from './temporal/settings.js';
